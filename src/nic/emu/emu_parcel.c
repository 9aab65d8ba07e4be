/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "emu_parcel.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

void torus_emu_parcel_fill(torus_emu_parcel_t *parcel,
                           const torus_emu_parcel_t *header,
                           torus_emu_payload_t payload)
{
    char *to    = (char *)(parcel + 1);
    size_t left = header->length;
    size_t part;

    *parcel = *header;
    for (; left > 0; ++payload.iov) {
        if (payload.offset >= payload.iov->iov_len) {
            payload.offset -= payload.iov->iov_len;
            continue;
        }

        part = MIN(left, payload.iov->iov_len - payload.offset);
        to = mempcpy(to, (char *)payload.iov->iov_base + payload.offset, part);
        left -= part;
        payload.offset = 0;
    }
}

torus_emu_parcel_t *torus_emu_parcel_create(const torus_emu_parcel_t *header,
                                            torus_emu_payload_t payload)
{
    torus_emu_parcel_t *parcel = malloc(sizeof(*parcel) + header->length);

    if (parcel != NULL) {
        torus_emu_parcel_fill(parcel, header, payload);
    }

    return parcel;
}

torus_emu_parcel_t *torus_emu_parcel_clone(const torus_emu_parcel_t *parcel)
{
    struct iovec iov = {(void *)(parcel + 1), parcel->length};

    return torus_emu_parcel_create(parcel, (torus_emu_payload_t){&iov, 0});
}

void torus_emu_parcel_refuse(torus_emu_parcel_t *parcel)
{
    torus_nic_addr_t sender = parcel->source;

    parcel->source      = parcel->dest;
    parcel->dest        = sender;
    parcel->type        = TORUS_NIC_EVENT_REFUSED;
    parcel->length      = MIN(MIN(parcel->length, parcel->packet_size),
                              TORUS_NIC_QUOTE_SIZE);
    parcel->packet_size = parcel->length;
}

torus_nic_event_t torus_emu_parcel_event(torus_emu_parcel_t *parcel)
{
    return (torus_nic_event_t){.type        = parcel->type,
                               .data        = parcel + 1,
                               .length      = parcel->length,
                               .packet_size = parcel->packet_size};
}

static bool torus_emu_queue_is_before(const torus_emu_queue_entry_t *a,
                                      const torus_emu_queue_entry_t *b)
{
    return (a->due != b->due) ? (a->due < b->due) : (a->serial < b->serial);
}

static bool torus_emu_queue_reserve(torus_emu_queue_t *queue)
{
    size_t capacity = MAX(2 * queue->capacity, 16);
    torus_emu_queue_entry_t *entries;

    if (queue->count < queue->capacity) {
        return true;
    }

    entries = reallocarray(queue->entries, capacity, sizeof(*entries));
    if (entries == NULL) {
        return false;
    }

    queue->entries  = entries;
    queue->capacity = capacity;
    return true;
}

void torus_emu_queue_push(torus_emu_queue_t *queue, torus_emu_parcel_t *parcel)
{
    torus_emu_queue_entry_t entry;
    size_t hole, parent;

    if ((parcel == NULL) || !torus_emu_queue_reserve(queue)) {
        free(parcel);
        return;
    }

    entry = (torus_emu_queue_entry_t){parcel->due, queue->serial++, parcel};
    for (hole = queue->count++; hole > 0; hole = parent) {
        parent = (hole - 1) / 2;
        if (!torus_emu_queue_is_before(&entry, &queue->entries[parent])) {
            break;
        }

        queue->entries[hole] = queue->entries[parent];
    }

    queue->entries[hole] = entry;
    queue->bytes += sizeof(*parcel) + parcel->length;
}

torus_emu_parcel_t *torus_emu_queue_pop(torus_emu_queue_t *queue, uint64_t now)
{
    torus_emu_queue_entry_t *entries = queue->entries;
    const torus_emu_queue_entry_t *last;
    torus_emu_parcel_t *parcel;
    size_t hole, child;

    if ((queue->count == 0) || (entries[0].due > now)) {
        return NULL;
    }

    parcel = entries[0].parcel;
    last   = &entries[--queue->count];
    for (hole = 0; (child = (2 * hole) + 1) < queue->count; hole = child) {
        child += torus_emu_queue_is_before(&entries[child + 1],
                                           &entries[child]);
        if (!torus_emu_queue_is_before(&entries[child], last)) {
            break;
        }

        entries[hole] = entries[child];
    }

    entries[hole] = *last;
    queue->bytes -= sizeof(*parcel) + parcel->length;
    return parcel;
}

void torus_emu_queue_cleanup(torus_emu_queue_t *queue)
{
    while (queue->count > 0) {
        free(queue->entries[--queue->count].parcel);
    }

    free(queue->entries);
}
