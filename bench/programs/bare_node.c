/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* The floors on one node. */

#include "bare.h"

#include <err.h>
#include <fcntl.h>
#include <mpi.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>

#define RING_SIZE   (512 << 10)
#define LONG_PIECE  (64 << 10)
#define SHORT_PIECE (16 << 10) /* For a lone, short message */
#define CREDIT      (16 << 10)
#define ALIGN       32

/* A piece is a word that holds its position, and then its bytes. */
typedef struct {
    _Alignas(128) _Atomic uint64_t credit;
    _Alignas(128) char data[RING_SIZE + LONG_PIECE + ALIGN];
} ring_t;

/* Half a cache line. */
typedef struct {
    _Atomic uint64_t count;
    char data[24];
} slot_t;

typedef struct {
    ring_t rings[2];
    _Alignas(128) slot_t slots[2];
} shared_t;

typedef struct {
    int messages;
    size_t offset; /* In the first of them */
} work_t;

static slot_t *out_slot, *in_slot;
static ring_t *out, *in;
static uint64_t head, limit, tail, credited;
static pid_t other_pid;


static void node_open(int rank)
{
    int fd = -1, own[2], others[2];
    char path[64];
    shared_t *shared;

    if (rank == 0) {
        fd = memfd_create("rings", 0);
        if ((fd < 0) || (ftruncate(fd, sizeof(*shared)) != 0)) {
            err(1, "memfd");
        }
    }

    own[0] = getpid();
    own[1] = fd;
    MPI_Sendrecv(own, 2, MPI_INT, !rank, 0, others, 2, MPI_INT, !rank, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    other_pid = others[0];
    if (rank != 0) {
        snprintf(path, sizeof(path), "/proc/%d/fd/%d", others[0], others[1]);
        fd = open(path, O_RDWR);
    }

    shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
                  MAP_SHARED | MAP_POPULATE, fd, 0);
    if (shared == MAP_FAILED) {
        err(1, "mmap");
    }

    out      = &shared->rings[rank];
    in       = &shared->rings[!rank];
    out_slot = &shared->slots[rank];
    in_slot  = &shared->slots[!rank];
}

/* One short message at a time, by turns. */
static void line_transfer(char *outbox, char *inbox, size_t size, int sends,
                          int receives)
{
    static uint64_t count;

    if ((size > sizeof(out_slot->data)) || ((sends + receives) != 1)) {
        errx(1, "a line carries one short message at a time");
    }

    ++count;
    if (sends > 0) {
        memcpy(out_slot->data, outbox, size);
        /* A reader that sees the count must see the bytes */
        atomic_store_explicit(&out_slot->count, count, memory_order_release);
        return;
    }

    while (atomic_load_explicit(&in_slot->count, memory_order_acquire) !=
           count) {
    }
    memcpy(inbox, in_slot->data, size);
}

static _Atomic uint64_t *ring_word(ring_t *ring, uint64_t position)
{
    return (_Atomic uint64_t *)(ring->data + (position % RING_SIZE));
}

static size_t ring_span(size_t length)
{
    return roundup(sizeof(uint64_t) + length, ALIGN);
}

static bool ring_write(const char *data, size_t length)
{
    _Atomic uint64_t *word = ring_word(out, head);

    if ((head + ring_span(length)) > limit) {
        /* What the reader has given back, it has finished reading */
        limit = RING_SIZE +
                atomic_load_explicit(&out->credit, memory_order_acquire);
        return false;
    }

    memcpy((void *)(word + 1), data, length);
    /* A reader that sees the position must see the bytes */
    atomic_store_explicit(word, ~head, memory_order_release);
    head += ring_span(length);
    return true;
}

static bool ring_read(char *data, size_t length)
{
    _Atomic uint64_t *word = ring_word(in, tail);

    if (atomic_load_explicit(word, memory_order_acquire) != ~tail) {
        return false;
    }

    memcpy(data, (void *)(word + 1), length);
    tail += ring_span(length);
    if (tail >= (credited + CREDIT)) {
        credited = tail;
        atomic_store_explicit(&in->credit, tail, memory_order_release);
    }

    return true;
}

static void work_advance(work_t *work, size_t length, size_t size)
{
    work->offset += length;
    if (work->offset == size) {
        work->offset = 0;
        --work->messages;
    }
}

static void ring_transfer(char *outbox, char *inbox, size_t size, int sends,
                          int receives)
{
    size_t piece = ((MAX(sends, receives) == 1) && (size <= (2 * LONG_PIECE)))
                           ? SHORT_PIECE
                           : LONG_PIECE;
    work_t send = {sends, 0}, receive = {receives, 0};
    size_t length;

    while ((send.messages > 0) || (receive.messages > 0)) {
        length = MIN(piece, size - send.offset);
        if ((send.messages > 0) && ring_write(outbox + send.offset, length)) {
            work_advance(&send, length, size);
        }

        length = MIN(piece, size - receive.offset);
        if ((receive.messages > 0) &&
            ring_read(inbox + receive.offset, length)) {
            work_advance(&receive, length, size);
        }
    }
}

static void kernel_copy(typeof(process_vm_readv) *copy, char *here, char *there,
                        size_t length, int count)
{
    struct iovec local = {here, length}, remote = {there, length};

    while ((count-- > 0) && (length > 0)) {
        if (copy(other_pid, &local, 1, &remote, 1, 0) != (ssize_t)length) {
            err(1, "copying between processes");
        }
    }
}

/* A rank that only sends copies the second half itself. */
static void kernel_transfer(char *outbox, char *inbox, size_t size, int sends,
                            int receives)
{
    size_t pulled = ((sends > 0) && (receives > 0)) ? size : (size / 2);
    char *own[2]  = {outbox, inbox}, *others[2];

    ring_transfer((char *)own, (char *)others, sizeof(own), 1, 1);
    kernel_copy(process_vm_readv, inbox, others[0], pulled, receives);
    kernel_copy(process_vm_writev, outbox + pulled, others[1] + pulled,
                size - pulled, sends);
    ring_transfer(outbox, inbox, 0, 1, 1);
}

const bare_t bare_line   = {"line", node_open, line_transfer};
const bare_t bare_ring   = {"ring", node_open, ring_transfer};
const bare_t bare_kernel = {"kernel", node_open, kernel_transfer};
