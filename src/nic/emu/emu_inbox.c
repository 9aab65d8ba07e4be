/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * Slots and their inboxes. An inbox is a ring that senders fill in turn, under
 * the slot's lock, and that its owner reads without one. One store commits a
 * parcel, so a sender may die at any point. Whoever has bound the socket named
 * for a slot owns it, and that socket is also its doorbell.
 */

#include "emu_internal.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

/* A parcel never wraps: none starts this near to the end of the ring. */
#define TORUS_EMU_INBOX_MARGIN ((size_t)68 << 10)

/* An empty ring goes back to its start once it is this far on, to keep few
 * pages in use. */
#define TORUS_EMU_INBOX_REWIND ((size_t)16 << 10)

/* A check costs three system calls, and a death may take 1 s to report. */
#define TORUS_EMU_ALIVE_INTERVAL (TORUS_SEC / 20)

/* Outlasts a holder that was descheduled. One that is stopped in a debugger
 * costs packets, rather than stopping their senders too. */
#define TORUS_EMU_LOCK_TIMEOUT (TORUS_SEC / 20)


typedef struct {
    char text[32];
} torus_emu_slot_name_t;


static torus_emu_slot_name_t torus_emu_slot_name(const torus_emu_t *emu,
                                                 unsigned index)
{
    torus_emu_slot_name_t name;

    snprintf(name.text, sizeof(name.text), "%016" PRIx64 "/%u", emu->header->id,
             index);
    return name;
}

void torus_emu_slot_init(torus_emu_slot_t *slot)
{
    pthread_mutexattr_t attr;

    pthread_mutexattr_init(&attr);
    pthread_mutexattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&slot->lock, &attr);
    pthread_mutexattr_destroy(&attr);
}

static bool torus_emu_slot_lock(torus_emu_slot_t *slot)
{
    int ret = pthread_mutex_trylock(&slot->lock);
    struct timespec limit;
    uint64_t nanoseconds;

    if (ret == EBUSY) {
        clock_gettime(CLOCK_REALTIME, &limit);
        nanoseconds = limit.tv_nsec + TORUS_EMU_LOCK_TIMEOUT;
        limit.tv_sec += (time_t)(nanoseconds / TORUS_SEC);
        limit.tv_nsec = (long)(nanoseconds % TORUS_SEC);
        ret           = pthread_mutex_timedlock(&slot->lock, &limit);
    }

    if (ret == EOWNERDEAD) {
        ret = pthread_mutex_consistent(&slot->lock);
    }

    return ret == 0;
}

static void *torus_emu_inbox_at(const torus_emu_t *emu, unsigned index,
                                uint64_t position)
{
    return emu->inboxes + (index * TORUS_EMU_INBOX_SIZE) +
           (position % TORUS_EMU_INBOX_SIZE);
}

/* Where the parcel after this one starts. */
static uint64_t torus_emu_inbox_skip(uint64_t position,
                                     const torus_emu_parcel_t *parcel)
{
    uint64_t lap_end;

    position += roundup(sizeof(*parcel) + parcel->length, TORUS_EMU_CACHE_LINE);
    lap_end = roundup(position, TORUS_EMU_INBOX_SIZE);
    return ((lap_end - position) < TORUS_EMU_INBOX_MARGIN) ? lap_end : position;
}

/* With the lock held. */
static void torus_emu_slot_vacate(torus_emu_t *emu, unsigned index)
{
    TORUS_EMU_STORE(emu->slots[index].owner, 0);
    madvise(torus_emu_inbox_at(emu, index, 0), TORUS_EMU_INBOX_SIZE,
            MADV_REMOVE);
}

static int torus_emu_slot_claim(torus_emu_nic_t *nic, unsigned index)
{
    torus_emu_slot_t *slot = &nic->emu->slots[index];
    int fd = torus_emu_socket_bind(torus_emu_slot_name(nic->emu, index).text);

    if (fd < 0) {
        return fd;
    }

    if (!torus_emu_slot_lock(slot)) {
        close(fd);
        return -EADDRINUSE;
    }

    TORUS_EMU_STORE(slot->head, 0);
    TORUS_EMU_STORE(slot->start, 0);
    TORUS_EMU_STORE(slot->tail, 0);
    TORUS_EMU_STORE(slot->armed, ++nic->sleeps);
    TORUS_EMU_STORE(slot->owner, nic->super.attr.addr.node + 1U);
    slot->seen_alive = 0;
    pthread_mutex_unlock(&slot->lock);

    nic->slot                 = slot;
    nic->super.attr.addr.slot = index;
    nic->super.attr.fd        = fd;
    return 0;
}

static int torus_emu_slot_claim_any(torus_emu_nic_t *nic, bool try_owned)
{
    unsigned index;
    int ret;

    for (index = TORUS_EMU_FIRST_SLOT; index < TORUS_EMU_SLOTS; ++index) {
        if (try_owned || (TORUS_EMU_LOAD(nic->emu->slots[index].owner) == 0)) {
            ret = torus_emu_slot_claim(nic, index);
            if (ret != -EADDRINUSE) {
                return ret;
            }
        }
    }

    return -ENOSPC;
}

int torus_emu_inbox_open(torus_emu_nic_t *nic)
{
    int ret = torus_emu_slot_claim_any(nic, false);

    /* Some owners may have been killed, unnoticed. */
    return (ret == -ENOSPC) ? torus_emu_slot_claim_any(nic, true) : ret;
}

void torus_emu_inbox_close(torus_emu_nic_t *nic)
{
    /* Without the lock, senders will find the socket gone. */
    if (torus_emu_slot_lock(nic->slot)) {
        torus_emu_slot_vacate(nic->emu, nic->super.attr.addr.slot);
        pthread_mutex_unlock(&nic->slot->lock);
    }

    close(nic->super.attr.fd);
}

/* With the lock held. */
static bool torus_emu_slot_is_alive(torus_emu_t *emu, torus_nic_addr_t addr,
                                    uint64_t now)
{
    torus_emu_slot_t *slot = &emu->slots[addr.slot];

    if (TORUS_EMU_LOAD(slot->owner) != (addr.node + 1U)) {
        return false;
    }

    if (now < (slot->seen_alive + TORUS_EMU_ALIVE_INTERVAL)) {
        return true;
    }

    if (!torus_emu_socket_is_bound(torus_emu_slot_name(emu, addr.slot).text)) {
        torus_emu_slot_vacate(emu, addr.slot);
        return false;
    }

    slot->seen_alive = now;
    return true;
}

/* With the lock held. Returns false if there is no room. */
static bool torus_emu_inbox_append(torus_emu_t *emu,
                                   const torus_emu_parcel_t *header,
                                   torus_emu_payload_t payload)
{
    torus_emu_slot_t *slot = &emu->slots[header->dest.slot];
    uint64_t start         = TORUS_EMU_LOAD(slot->start);
    uint64_t head          = TORUS_EMU_LOAD(slot->head);
    /* Acquire: the owner is done with the bytes that we will overwrite. */
    uint64_t tail = atomic_load_explicit(&slot->tail, memory_order_acquire);
    uint64_t end;

    if ((head == tail) &&
        ((head % TORUS_EMU_INBOX_SIZE) >= TORUS_EMU_INBOX_REWIND)) {
        start = roundup(head, TORUS_EMU_INBOX_SIZE);
        TORUS_EMU_STORE(slot->start, start);
    }

    head = MAX(head, start);
    end  = torus_emu_inbox_skip(head, header);
    if ((end - MAX(tail, start)) > TORUS_EMU_INBOX_SIZE) {
        return false;
    }

    torus_emu_parcel_fill(torus_emu_inbox_at(emu, header->dest.slot, head),
                          header, payload);
    /* Publishes the parcel and start. Sequentially consistent, like the
     * load of armed that follows: see torus_emu_inbox_arm. */
    atomic_store(&slot->head, end);
    return true;
}

static void torus_emu_inbox_wake(torus_emu_nic_t *sender, unsigned index)
{
    torus_emu_slot_t *slot = &sender->emu->slots[index];
    uint64_t sleep         = atomic_load(&slot->armed);

    /* Ring first, so that dying here leaves the job to the next sender; and
     * clear only this sleep, as the owner may have begun another. */
    if (sleep != 0) {
        torus_emu_socket_ring(sender->super.attr.fd,
                              torus_emu_slot_name(sender->emu, index).text);
        atomic_compare_exchange_strong(&slot->armed, &sleep, 0);
    }
}

bool torus_emu_inbox_is_crowded(torus_emu_t *emu, torus_nic_addr_t addr,
                                uint64_t now)
{
    torus_emu_slot_t *slot;
    uint64_t head, tail, start;
    bool alive;

    if (addr.slot >= TORUS_EMU_SLOTS) {
        return false;
    }

    /* A guess, as others may be moving these; the append has the last word */
    slot  = &emu->slots[addr.slot];
    head  = TORUS_EMU_LOAD(slot->head);
    tail  = TORUS_EMU_LOAD(slot->tail);
    start = TORUS_EMU_LOAD(slot->start);
    if (head < (MAX(tail, start) + (TORUS_EMU_INBOX_SIZE / 2))) {
        return false;
    }

    if (!torus_emu_slot_lock(slot)) {
        return true;
    }

    alive = torus_emu_slot_is_alive(emu, addr, now);
    pthread_mutex_unlock(&slot->lock);
    return alive;
}

int torus_emu_inbox_post(torus_emu_nic_t *sender,
                         const torus_emu_parcel_t *header,
                         torus_emu_payload_t payload, uint64_t now)
{
    unsigned index   = header->dest.slot;
    torus_emu_t *emu = sender->emu;
    int ret          = -ECONNREFUSED;

    if (index >= TORUS_EMU_SLOTS) {
        return -ECONNREFUSED;
    }

    if (!torus_emu_slot_lock(&emu->slots[index])) {
        return -EAGAIN;
    }

    if (torus_emu_slot_is_alive(emu, header->dest, now)) {
        ret = torus_emu_inbox_append(emu, header, payload) ? 0 : -EAGAIN;
    }

    pthread_mutex_unlock(&emu->slots[index].lock);
    if (ret != -ECONNREFUSED) {
        torus_emu_inbox_wake(sender, index);
    }

    return ret;
}

static bool torus_emu_inbox_is_empty(const torus_emu_nic_t *nic)
{
    /* Pairs with the store in torus_emu_inbox_append. */
    return atomic_load(&nic->slot->head) == nic->read;
}

torus_emu_parcel_t *torus_emu_inbox_take(torus_emu_nic_t *nic)
{
    torus_emu_parcel_t *parcel;
    uint64_t position;

    if (torus_emu_inbox_is_empty(nic)) {
        return NULL;
    }

    /* Senders move start only while the ring is empty, so it is stable now. */
    position = TORUS_EMU_LOAD(nic->slot->start);
    position = MAX(position, nic->read);
    parcel = torus_emu_inbox_at(nic->emu, nic->super.attr.addr.slot, position);
    nic->read = torus_emu_inbox_skip(position, parcel);
    return parcel;
}

void torus_emu_inbox_release(torus_emu_nic_t *nic)
{
    if (TORUS_EMU_LOAD(nic->slot->tail) != nic->read) {
        /* Release: our use of the bytes comes before a sender's. */
        atomic_store_explicit(&nic->slot->tail, nic->read,
                              memory_order_release);
    }
}

bool torus_emu_inbox_arm(torus_emu_nic_t *nic)
{
    /* Leave the doorbell alone, for another thread that waits on it. */
    if (!torus_emu_inbox_is_empty(nic)) {
        return false;
    }

    /* We store armed and load head; a sender stores head and loads armed. All
     * four are sequentially consistent, so one of us sees the other. */
    torus_emu_socket_drain(nic->super.attr.fd);
    atomic_store(&nic->slot->armed, ++nic->sleeps);
    return torus_emu_inbox_is_empty(nic);
}
