/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_EMU_PARCEL_H_
#define TORUS_EMU_PARCEL_H_

/*
 * Packets on their way, and queues that order them by time.
 */

#include <nic/torus_nic.h>

/* One packet, or a burst that travels whole. The bytes follow it. */
typedef struct torus_emu_parcel {
    uint64_t due;                  /* When it reaches the node "at" */
    struct torus_emu_parcel *next; /* Among those that poll has lent out */
    uint32_t length;
    uint32_t packet_size;
    torus_nic_addr_t source;
    torus_nic_addr_t dest;
    uint16_t at;
    uint8_t plane;
    uint8_t type; /* torus_nic_event_type_t */
} torus_emu_parcel_t;


/* A parcel's bytes, while they are still in the sender's buffers. */
typedef struct {
    const struct iovec *iov;
    size_t offset;
} torus_emu_payload_t;


typedef struct {
    uint64_t due;
    uint64_t serial; /* Keeps parcels of equal time in order */
    torus_emu_parcel_t *parcel;
} torus_emu_queue_entry_t;


/* A binary heap that owns its parcels. All zeros is an empty one. */
typedef struct {
    torus_emu_queue_entry_t *entries;
    size_t count;
    size_t capacity;
    size_t bytes;
    uint64_t serial;
} torus_emu_queue_t;


/* Writes the header and the bytes behind it. */
void torus_emu_parcel_fill(torus_emu_parcel_t *parcel,
                           const torus_emu_parcel_t *header,
                           torus_emu_payload_t payload);

/* These two return a parcel to free(), or NULL. */
torus_emu_parcel_t *torus_emu_parcel_create(const torus_emu_parcel_t *header,
                                            torus_emu_payload_t payload);

torus_emu_parcel_t *torus_emu_parcel_clone(const torus_emu_parcel_t *parcel);

/* Turns a parcel that found its slot vacant into the refusal of it. */
void torus_emu_parcel_refuse(torus_emu_parcel_t *parcel);

torus_nic_event_t torus_emu_parcel_event(torus_emu_parcel_t *parcel);

/* Without memory, for the queue or (NULL) for the parcel, it is lost. */
void torus_emu_queue_push(torus_emu_queue_t *queue, torus_emu_parcel_t *parcel);

/* The earliest parcel if it is due by now, or else NULL. */
torus_emu_parcel_t *torus_emu_queue_pop(torus_emu_queue_t *queue, uint64_t now);

void torus_emu_queue_cleanup(torus_emu_queue_t *queue);

static inline uint64_t torus_emu_queue_due(const torus_emu_queue_t *queue)
{
    return (queue->count > 0) ? queue->entries[0].due : TORUS_NIC_NEVER;
}

#endif
