/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "ring.h"

#include <base/shared.h>
#include <ucs/sys/math.h>

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

/* Pairs that only exchange small messages never touch more. */
#define TORUS_RING_FIRST_LAP 32768


static void torus_ring_unmap(torus_ring_t **ring_p, uint32_t mask)
{
    if (*ring_p != NULL) {
        munmap(*ring_p, sizeof(torus_ring_t) + mask + 1);
        *ring_p = NULL;
    }
}

int torus_writer_open(torus_writer_t *writer, size_t size)
{
    size_t length = sizeof(torus_ring_t) + size;
    int fd        = torus_shared_create("torus-ring", length);

    if (fd < 0) {
        return -1;
    }

    writer->ring = torus_shared_map(fd, NULL, &length);
    if (writer->ring == NULL) {
        close(fd);
        errno = ENOMEM;
        return -1;
    }

    writer->head = (writer->head + size - 1) & ~(uint64_t)(size - 1);
    writer->mask = size - 1;
    writer->lap  = TORUS_RING_FIRST_LAP;
    atomic_init(&writer->ring->credit, writer->head);
    atomic_init(&writer->ring->seen, writer->head);
    return fd;
}

void torus_writer_close(torus_writer_t *writer)
{
    torus_ring_unmap(&writer->ring, writer->mask);
    writer->limit = 0;
    writer->full  = false;
}

static void torus_writer_lengthen_lap(torus_writer_t *writer)
{
    writer->lap = ucs_min(2 * writer->lap, writer->mask + 1);
}

bool torus_writer_find_room(torus_writer_t *writer, size_t span)
{
    /* What the reader has given back, it has finished reading */
    uint64_t credit = atomic_load_explicit(&writer->ring->credit,
                                           memory_order_acquire);
    uint64_t start  = writer->head & ~(uint64_t)writer->mask;
    size_t size     = writer->mask + 1;
    size_t need     = span + TORUS_RING_ALIGN; /* A jump must always fit */
    size_t wanted;

    while ((writer->head + need) > (start + writer->lap)) {
        /* Start again if the reader is well on, or the ring ends here */
        wanted = (writer->lap < size) ? ucs_max(need, writer->lap / 2) : need;
        if (credit >= (start + wanted)) {
            start += size;
            torus_writer_publish(writer, TORUS_RING_TAG_JUMP, start);
        } else if (writer->lap < size) {
            torus_writer_lengthen_lap(writer);
        } else {
            break;
        }
    }

    writer->limit = ucs_min(credit + size, start + writer->lap) -
                    TORUS_RING_ALIGN;
    if ((writer->head + span) <= writer->limit) {
        writer->full = false;
        return true;
    }

    if (!writer->full) {
        torus_writer_lengthen_lap(writer);
    }

    writer->full = true;
    return false;
}

uint64_t torus_writer_seen(const torus_writer_t *writer)
{
    return (writer->ring == NULL) ? writer->head
                                  : atomic_load_explicit(&writer->ring->seen,
                                                         memory_order_relaxed);
}

int torus_reader_open(torus_reader_t *reader, int fd)
{
    size_t length;
    torus_ring_t *ring = torus_shared_map(fd, NULL, &length);

    if (ring == NULL) {
        return errno;
    }

    if ((length < (sizeof(*ring) + TORUS_RING_MIN_SIZE)) ||
        (length > INT32_MAX) ||
        (__builtin_popcountl(length - sizeof(*ring)) != 1)) {
        munmap(ring, length);
        return EPROTO;
    }

    torus_reader_close(reader);
    reader->ring       = ring;
    reader->mask       = length - sizeof(*ring) - 1;
    reader->tail       = atomic_load(&ring->seen);
    reader->credit_due = reader->tail + TORUS_RING_CREDIT;
    return 0;
}

void torus_reader_close(torus_reader_t *reader)
{
    torus_ring_unmap(&reader->ring, reader->mask);
}
