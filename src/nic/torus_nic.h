/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_NIC_H_
#define TORUS_NIC_H_

/*
 * The NIC operations table: all that the fabric protocol knows of the network.
 *
 * A NIC moves datagrams between slots (one per UCT interface) on the nodes of
 * a torus, over one or more planes. It may lose, repeat, delay and reorder
 * them, but never alters one. Calls on one NIC are never concurrent, may come
 * from any thread, and must not block. Times are nanoseconds on the caller's
 * clock: CLOCK_MONOTONIC in a job, a virtual one in a simulation.
 */

#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TORUS_NIC_MAX_PATHS 6
#define TORUS_NIC_NEVER     UINT64_MAX

/* No NIC is ever opened in this slot, so a live node refuses what is sent to
 * it. That tells a stopped process from a node that is cut off. */
#define TORUS_NIC_VACANT_SLOT 1

/* A refusal quotes at least this much of the packet, if it was as long. */
#define TORUS_NIC_QUOTE_SIZE 48


typedef struct {
    uint16_t node;
    uint16_t slot;
} torus_nic_addr_t;


typedef struct {
    uint16_t hops;
    uint8_t plane; /* Below TORUS_NIC_MAX_PATHS; names the path when sending */
    uint8_t port;  /* Below TORUS_NIC_MAX_PATHS; the first cable taken */
} torus_nic_path_t;


/* Packets that leave together on one path: the gathered bytes, cut every
 * packet_size. The last packet may be shorter. */
typedef struct {
    torus_nic_addr_t dest;
    unsigned plane;
    const struct iovec *iov;
    unsigned iovcnt;
    size_t length;
    size_t packet_size;
} torus_nic_burst_t;


typedef enum {
    TORUS_NIC_EVENT_PACKETS, /* Packets came, cut every packet_size; or end to
                                end, if that is 0 */
    TORUS_NIC_EVENT_REFUSED  /* A node had nobody in the slot that we sent to;
                                data quotes the start of our packet */
} torus_nic_event_type_t;


typedef struct {
    torus_nic_event_type_t type;
    void *data; /* Valid and writable until the next poll */
    size_t length;
    size_t packet_size;
} torus_nic_event_t;


typedef struct {
    uint64_t fabric_id; /* Equal on all NICs that can reach each other */
    torus_nic_addr_t addr;
    size_t safe_packet;         /* Passes on every path */
    size_t max_packet;          /* Passes on some; the protocol finds which */
    size_t max_burst;           /* Bytes in a burst, at least max_packet */
    unsigned max_burst_packets; /* Packets in a burst */
    double bandwidth;           /* Bytes a second, over all cables */
    double latency;             /* Seconds, to a neighbour */
    double overhead;            /* Seconds of CPU to send one packet */
    int fd;                     /* See arm; -1 in a simulation */
} torus_nic_attr_t;


typedef struct torus_nic torus_nic_t;

typedef struct {
    void (*close)(torus_nic_t *nic);

    /* Lists the paths to a node, shortest first, and returns how many: one of
     * no hops for this node, none for a node that does not exist. */
    unsigned (*paths)(torus_nic_t *nic, unsigned node,
                      torus_nic_path_t paths[TORUS_NIC_MAX_PATHS]);

    /* Writes what users call a node, for messages. */
    void (*node_name)(torus_nic_t *nic, unsigned node, char *name, size_t max);

    /* Takes the whole burst and returns 0, or takes none of it and returns
     * -EAGAIN (the path's queue is full), -EMSGSIZE (the packets are too long
     * for its first cable) or another negated errno (the path is down). The
     * buffers are free on return. */
    int (*send)(torus_nic_t *nic, const torus_nic_burst_t *burst, uint64_t now);

    /* Returns up to max events. */
    unsigned (*poll)(torus_nic_t *nic, torus_nic_event_t *events, unsigned max,
                     uint64_t now);

    /* Prepares to sleep: attr.fd is readable once a packet has come that poll
     * has not returned. Returns when to poll even if it stays unreadable. */
    uint64_t (*arm)(torus_nic_t *nic, uint64_t now);
} torus_nic_ops_t;


/* The first member of each driver's own state. */
struct torus_nic {
    const torus_nic_ops_t *ops;
    torus_nic_attr_t attr;
};

#ifdef __cplusplus
}
#endif

#endif
