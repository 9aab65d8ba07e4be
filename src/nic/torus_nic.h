/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_NIC_H_
#define TORUS_NIC_H_

/*
 * The driver interface of ucx-torus: all that the transport knows of a network.
 * A driver is a shared library that defines torus_nic_driver, at the end of
 * this file. "torusctl driver" tests one.
 *
 * A NIC moves datagrams between slots (one per UCT interface) on the nodes of
 * a torus. It may lose, repeat, delay and reorder them unless it declares
 * otherwise, but never alters one. Calls on one NIC are never concurrent, may
 * come from any thread, and must not block. Times are nanoseconds on the
 * caller's clock: CLOCK_MONOTONIC in a job, a virtual one in a simulation.
 * The child of a fork calls "disown", or else closes attr.fd, and nothing more.
 */

#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes with any structure or promise here. No other version is loaded. */
#define TORUS_NIC_VERSION 1

#define TORUS_NIC_MAX_DIMS   3
#define TORUS_NIC_MAX_NODES  65536
#define TORUS_NIC_MAX_PATHS  6
#define TORUS_NIC_MAX_IOV    256
#define TORUS_NIC_MIN_PACKET 256
#define TORUS_NIC_ANY_NODE   (-1)
#define TORUS_NIC_NEVER      UINT64_MAX

/* No NIC is ever opened in this slot, so a live node refuses what is sent to
 * it. That tells a stopped process from a node that is cut off. */
#define TORUS_NIC_VACANT_SLOT 1

/* A refusal quotes at least this much of the packet, if it was as long. */
#define TORUS_NIC_QUOTE_SIZE 48


/* What the hardware does by itself; the transport does the rest. All NICs of a
 * fabric must agree on the first three. */
enum {
    /* A packet that send took arrives exactly once, unless the receiver has
     * closed. A full receiver makes send return -EAGAIN. */
    TORUS_NIC_RELIABLE = 1 << 0,

    /* Packets from one NIC to another on one plane never overtake */
    TORUS_NIC_ORDERED = 1 << 1,

    /* There are several routes to a node, and "paths" lists them */
    TORUS_NIC_MULTIPATH = 1 << 2,

    /* A process can sleep until a packet comes, with "arm" and attr.fd */
    TORUS_NIC_WAKEUP = 1 << 3,

    /* A burst may be in TORUS_NIC_MAX_IOV pieces; or else its iovcnt is 1 */
    TORUS_NIC_GATHER = 1 << 4,

    /* A packet to a slot with no NIC comes back as TORUS_NIC_EVENT_REFUSED,
     * after any packets that a NIC sent from there before it closed */
    TORUS_NIC_REFUSALS = 1 << 5
};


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

    /* A hint: all that went before on this path has arrived, so this burst may
     * take a quicker way without overtaking anything */
    int leads;
} torus_nic_burst_t;


typedef enum {
    TORUS_NIC_EVENT_PACKETS, /* Packets came, cut every packet_size. Unless the
                                NIC is reliable, 0 may stand for the first's */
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
    unsigned abilities; /* TORUS_NIC_RELIABLE and so on */
    torus_nic_addr_t addr;
    size_t safe_packet;         /* Passes on every path: 256 to 65535 */
    size_t max_packet;          /* Passes on some; the protocol finds which */
    size_t max_burst;           /* Bytes in a burst, at least max_packet */
    unsigned max_burst_packets; /* Packets in a burst */
    double bandwidth;           /* Bytes a second, over all cables */
    double latency;             /* Seconds, to a neighbour */
    double overhead;            /* Seconds of CPU to send one packet */
    int fd;                     /* With TORUS_NIC_WAKEUP; see arm */
} torus_nic_attr_t;


typedef struct torus_nic torus_nic_t;

typedef struct {
    void (*close)(torus_nic_t *nic);

    /* With TORUS_NIC_MULTIPATH; or else there is only plane 0. Lists the paths
     * to a node, shortest first, and returns how many: one of no hops for this
     * node, none for a node that does not exist. */
    unsigned (*paths)(torus_nic_t *nic, unsigned node,
                      torus_nic_path_t paths[TORUS_NIC_MAX_PATHS]);

    /* Optional. Writes what users call a node, for messages. */
    void (*node_name)(torus_nic_t *nic, unsigned node, char *name, size_t max);

    /* Takes the whole burst and returns 0, or takes none of it and returns
     * -EAGAIN (the path's queue is full), -EMSGSIZE (the packets are too long
     * for its first cable) or another negated errno (the path is down). The
     * buffers are free on return. */
    int (*send)(torus_nic_t *nic, const torus_nic_burst_t *burst, uint64_t now);

    /* Returns up to max events. */
    unsigned (*poll)(torus_nic_t *nic, torus_nic_event_t *events, unsigned max,
                     uint64_t now);

    /* With TORUS_NIC_WAKEUP. Prepares to sleep: attr.fd is readable once there
     * is an event that poll has not returned. Returns when to poll even if it
     * stays unreadable: now, some later time, or TORUS_NIC_NEVER. */
    uint64_t (*arm)(torus_nic_t *nic, uint64_t now);

    /* Optional if the NIC's only descriptor is that of TORUS_NIC_WAKEUP.
     * Closes them all in the child of a fork, and frees nothing. */
    void (*disown)(torus_nic_t *nic);
} torus_nic_ops_t;


/* The first member of each driver's own state. */
struct torus_nic {
    const torus_nic_ops_t *ops;
    torus_nic_attr_t attr;
};


/* A torus, as one process sees it. Nodes count from 0, x running fastest. */
typedef struct {
    uint64_t id; /* Equal in all processes that can reach each other */
    unsigned side[TORUS_NIC_MAX_DIMS]; /* 0 after the last dimension */

    /* Where this machine is. A model of a whole torus on one machine says
     * TORUS_NIC_ANY_NODE, and UCX_TORUS_NODE then chooses. */
    int node;

    void *state;         /* The driver's own */
    const char *problem; /* Why attach failed, if the errno does not tell */
} torus_nic_fabric_t;


/* Those that return int return 0 or a negated errno. Calls may be concurrent.
 */
typedef struct {
    unsigned version; /* TORUS_NIC_VERSION; the first member in every version */

    /* Fills in the fabric, which comes zeroed. The options are what follows the
     * colon in UCX_TORUS_NIC, or empty, and are valid during the call. */
    int (*attach)(torus_nic_fabric_t *fabric, const char *options);

    /* Opens a NIC in a free slot of the node. */
    int (*open)(const torus_nic_fabric_t *fabric, unsigned node,
                torus_nic_t **nic_p);

    /* Optional. Comes after the fabric's NICs are closed. */
    void (*detach)(torus_nic_fabric_t *fabric);

    /* Optional, with TORUS_NIC_ANY_NODE. Hands out the nodes in turn, across
     * all processes, to those that no launcher has given a rank. */
    unsigned (*next_node)(const torus_nic_fabric_t *fabric);
} torus_nic_driver_t;


extern const torus_nic_driver_t torus_nic_driver
        __attribute__((visibility("default")));

#ifdef __cplusplus
}
#endif

#endif
