/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_RING_H_
#define TORUS_RING_H_

/*
 * A ring of records in shared memory, with one writer and one reader.
 *
 * A record starts with one word: its tag, and a stamp made from its position.
 * The reader polls that word, so flag, header and a small payload cross in one
 * cache line, and neither side ever uses an atomic read-modify-write. A writer
 * that dies mid-record has published nothing.
 *
 * Positions count bytes and never wrap. A lap may end early, with a jump to the
 * start, so that a ring touches only as much memory as its traffic needs.
 */

#include <base/tag.h>
#include <ucs/sys/compiler_def.h>
#include <ucs/sys/math.h>

#include <stdatomic.h>
#include <stdbool.h>

/* Two 8-byte MPI messages share a cache line. */
#define TORUS_RING_ALIGN 32

/* Adjacent-line prefetchers, and some Arm cores, move this much at once. */
#define TORUS_RING_APART 128

/* Room is returned in batches, so that the writer's cached copy stays good. */
#define TORUS_RING_CREDIT 16384

/* The longest payload; a ring holds at least four. */
#define TORUS_RING_MAX_PAYLOAD 65536
#define TORUS_RING_MIN_SIZE    (4 * TORUS_RING_MAX_PAYLOAD)

/* Copying this much takes about as long as a cache line takes to cross. */
#define TORUS_RING_LONG_RECORD 2048

/* A stream of quick records takes its cache lines back from the reader so many
 * records ahead, instead of waiting for each. Longer records lose by it. */
#define TORUS_RING_CLAIM_RECORDS 8

#define TORUS_RING_LINE 64

/* The lines of a record up to this size are asked for all at once. For a longer
 * one, the copy's own prefetching does better. */
#define TORUS_RING_SHORT_RECORD 1200

/* The reader soon takes back the line that it polls, so claiming that one pays
 * only if the record is written within about one crossing. */
#define TORUS_RING_QUICK_RECORD 512

#define TORUS_RING_TAG_JUMP 0xff

/* The reader's states */
enum {
    TORUS_RING_DOZES = 1, /* It sleeps at times: fence before reading ARMED */
    TORUS_RING_ARMED = 2  /* Wake it for the next record */
};


typedef struct {
    /* Written by the reader. The writer reads credit when it is out of room,
     * and seen, which is always exact, when it wonders where the reader is. */
    _Alignas(TORUS_RING_APART) _Atomic uint64_t credit;
    _Alignas(TORUS_RING_APART) _Atomic uint64_t seen;
    _Alignas(TORUS_RING_APART) atomic_uint reader_state;

    /* Written by the writer */
    _Alignas(TORUS_RING_APART) atomic_bool writer_sleeps;
    atomic_bool retired; /* Empty, and will stay so */

    _Alignas(TORUS_RING_APART) char data[];
} torus_ring_t;


typedef struct {
    torus_ring_t *ring; /* NULL while there is none; limit is then 0 */
    uint64_t head;
    uint64_t limit; /* Records may reach this far without a second look */
    uint32_t mask;
    uint32_t lap; /* The bytes in use, from the start */
    bool full;    /* The last look found no room */
} torus_writer_t;


typedef struct {
    torus_ring_t *ring; /* NULL while there is none */
    uint64_t tail;
    uint64_t credit_due;
    uint32_t mask;
} torus_reader_t;


/* Makes a ring of size bytes, a power of two, whose positions go on from the
 * writer's. Returns its descriptor, or -1 with errno set. */
int torus_writer_open(torus_writer_t *writer, size_t size);

void torus_writer_close(torus_writer_t *writer);

/* Looks again for room for a record's span, and returns whether there is. */
bool torus_writer_find_room(torus_writer_t *writer, size_t span);

/* The position up to which the reader has consumed. */
uint64_t torus_writer_seen(const torus_writer_t *writer);

/* Returns 0 or an errno. */
int torus_reader_open(torus_reader_t *reader, int fd);

void torus_reader_close(torus_reader_t *reader);

static UCS_F_ALWAYS_INLINE void torus_prefetch_to_write(const void *address)
{
#if defined(__x86_64__)
    /* Without -march the compiler would only prefetch to read */
    __asm__ volatile("prefetchw %0" : : "m"(*(const char *)address));
#else
    __builtin_prefetch(address, 1);
#endif
}

static UCS_F_ALWAYS_INLINE size_t torus_ring_span(size_t length)
{
    return (sizeof(uint64_t) + length + TORUS_RING_ALIGN - 1) &
           ~(size_t)(TORUS_RING_ALIGN - 1);
}

static UCS_F_ALWAYS_INLINE uint64_t torus_ring_next_line(uint64_t position)
{
    return (position | (TORUS_RING_LINE - 1)) + 1;
}

/* Never 0, which fresh memory holds. */
static UCS_F_ALWAYS_INLINE uint32_t torus_ring_stamp(uint64_t position)
{
    return (uint32_t)position | 1;
}

static UCS_F_ALWAYS_INLINE _Atomic uint64_t *
torus_ring_word(torus_ring_t *ring, uint32_t mask, uint64_t position)
{
    return (_Atomic uint64_t *)(ring->data + (position & mask));
}

/* Both sides go on to the word after a record. If the record is long, that
 * cache line can cross while it is being copied. */
static UCS_F_ALWAYS_INLINE void
torus_ring_prefetch_next(torus_ring_t *ring, uint32_t mask, uint64_t position,
                         size_t length)
{
    if (length >= TORUS_RING_LONG_RECORD) {
        __builtin_prefetch(torus_ring_word(ring, mask,
                                           position + torus_ring_span(length)));
    }
}

static UCS_F_ALWAYS_INLINE bool
torus_writer_has_room(const torus_writer_t *writer, size_t length)
{
    return (writer->head + torus_ring_span(length)) <= writer->limit;
}

/* Starts to take the lines of these positions from the reader's cache. */
static UCS_F_ALWAYS_INLINE void
torus_writer_claim(torus_writer_t *writer, uint64_t position, uint64_t end)
{
    for (; position < end; position = torus_ring_next_line(position)) {
        torus_prefetch_to_write(
                torus_ring_word(writer->ring, writer->mask, position));
    }
}

/* Claims for records of so many bytes that are about to be written. */
static UCS_F_ALWAYS_INLINE void torus_writer_expect(torus_writer_t *writer,
                                                    uint64_t span)
{
    uint64_t head = writer->head;

    if ((span <= TORUS_RING_SHORT_RECORD) && ((head + span) <= writer->limit)) {
        torus_writer_claim(writer,
                           (span <= TORUS_RING_QUICK_RECORD)
                                   ? head
                                   : torus_ring_next_line(head),
                           head + span);
    }
}

/* Where the next record's payload goes, once there is room. */
static UCS_F_ALWAYS_INLINE void *torus_writer_payload(torus_writer_t *writer)
{
    return (void *)(torus_ring_word(writer->ring, writer->mask, writer->head) +
                    1);
}

static UCS_F_ALWAYS_INLINE void
torus_writer_publish(torus_writer_t *writer, torus_tag_t tag, uint64_t next)
{
    uint64_t head = writer->head;

    writer->head = next;
    /* A reader that sees the stamp must see the payload */
    atomic_store_explicit(torus_ring_word(writer->ring, writer->mask, head),
                          ((uint64_t)torus_ring_stamp(head) << 32) | tag,
                          memory_order_release);
}

static UCS_F_ALWAYS_INLINE void torus_writer_commit(torus_writer_t *writer,
                                                    torus_tag_t tag)
{
    size_t span            = torus_ring_span(torus_tag_length(tag));
    uint64_t next          = writer->head + span;
    _Atomic uint64_t *word = torus_ring_word(writer->ring, writer->mask, next);

    /* The reader looks there next, where an old payload might pass for a
     * record. Clearing it every time would cost a second cache line. */
    if (ucs_unlikely((atomic_load_explicit(word, memory_order_relaxed) >> 32) ==
                     torus_ring_stamp(next))) {
        atomic_store_explicit(word, 0, memory_order_relaxed);
    }

    torus_writer_publish(writer, tag, next);
    if (span <= TORUS_RING_QUICK_RECORD) {
        next += ucs_min(TORUS_RING_CLAIM_RECORDS * span,
                        TORUS_RING_QUICK_RECORD);
        torus_writer_claim(writer, next, next + span);
    }
}

/* Returns the next record's payload and sets its tag, or returns NULL. */
static UCS_F_ALWAYS_INLINE void *torus_reader_peek(torus_reader_t *reader,
                                                   torus_tag_t *tag_p)
{
    _Atomic uint64_t *word;
    uint64_t value;

    for (;;) {
        word = torus_ring_word(reader->ring, reader->mask, reader->tail);
        /* Pairs with the store in torus_writer_publish */
        value = atomic_load_explicit(word, memory_order_acquire);
        if ((value >> 32) != torus_ring_stamp(reader->tail)) {
            return NULL;
        }

        if (ucs_likely((torus_tag_t)value != TORUS_RING_TAG_JUMP)) {
            *tag_p = (torus_tag_t)value;
            return (void *)(word + 1);
        }

        reader->tail = (reader->tail | reader->mask) + 1;
    }
}

/* Starts to fetch the rest of the record that was peeked at. */
static UCS_F_ALWAYS_INLINE void torus_reader_fetch(torus_reader_t *reader,
                                                   torus_tag_t tag)
{
    size_t span = torus_ring_span(torus_tag_length(tag));
    uint64_t position;

    if (span <= TORUS_RING_SHORT_RECORD) {
        for (position = torus_ring_next_line(reader->tail);
             position < (reader->tail + span);
             position = torus_ring_next_line(position)) {
            __builtin_prefetch(
                    torus_ring_word(reader->ring, reader->mask, position));
        }
    }
}

static UCS_F_ALWAYS_INLINE void torus_reader_advance(torus_reader_t *reader,
                                                     torus_tag_t tag)
{
    reader->tail += torus_ring_span(torus_tag_length(tag));
}

#endif
