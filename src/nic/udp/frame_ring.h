/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_FRAME_RING_H_
#define TORUS_FRAME_RING_H_

/* A packet socket, and the ring into which the kernel copies its frames. */

#include <nic/torus_nic.h>

#include <assert.h>
#include <linux/if_packet.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* IEEE 802's first EtherType for local experiments. */
#define TORUS_FRAME_ETHERTYPE 0x88b5

/* A megabyte in all. The kernel's own header takes the rest of a cell. */
#define TORUS_FRAME_CELLS      128
#define TORUS_FRAME_CELL_SIZE  8192
#define TORUS_FRAME_MAX_PACKET (TORUS_FRAME_CELL_SIZE - 128)


typedef enum {
    TORUS_FRAME_PACKET, /* One packet of the protocol follows */
    TORUS_FRAME_ASK,    /* For a lease; broadcast on the cable */
    TORUS_FRAME_GRANT
} torus_frame_kind_t;


/* Follows the Ethernet header. */
typedef struct __attribute__((packed)) {
    torus_nic_addr_t dest;
    uint16_t source_slot;
    uint16_t kind;
} torus_frame_header_t;

static_assert(sizeof(torus_frame_header_t) == 8, "wire format");


typedef struct {
    const struct sockaddr_ll *source;
    torus_frame_header_t *header;
    size_t length; /* After the header */
} torus_frame_t;


typedef struct {
    _Atomic(char *) cells; /* NULL until it is open */
    unsigned next;
    unsigned held; /* Cells before next that the kernel is yet to get back */
    int fd;
    int epoll_fd;
    torus_nic_addr_t addr;
    pthread_t opener;
} torus_frame_ring_t;


/* Starts to open a ring for the frames to addr, which then joins the epoll set.
 * That takes the kernel milliseconds, and so is left to a thread. Returns
 * whether it has started; if so, torus_frame_ring_close must follow. */
bool torus_frame_ring_open(torus_frame_ring_t *ring, torus_nic_addr_t addr,
                           int epoll_fd);

void torus_frame_ring_close(torus_frame_ring_t *ring);

/* Gives the frames that were read back to the kernel. */
void torus_frame_ring_release(torus_frame_ring_t *ring);

/* Returns false if no frame is waiting. It is valid until the release. */
bool torus_frame_ring_read(torus_frame_ring_t *ring, torus_frame_t *frame);

static inline bool torus_frame_ring_is_open(torus_frame_ring_t *ring)
{
    /* Pairs with the opener's store, which follows all of its set-up */
    return atomic_load_explicit(&ring->cells, memory_order_acquire) != NULL;
}

#endif
