/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_EMU_INTERNAL_H_
#define TORUS_EMU_INTERNAL_H_

/*
 * What the emulator's files share. A torus is one sparse file: the header, the
 * links, the slots, then an inbox for each slot. A simulation has the first two
 * only, in private memory. Zeros are the right start for links and inboxes, so
 * a page costs nothing until traffic touches it.
 */

#include "emu.h"
#include "emu_parcel.h"

#include <base/clock.h>

#include <pthread.h>
#include <stdatomic.h>

#define TORUS_EMU_FIRST_SLOT (TORUS_NIC_VACANT_SLOT + 1)
#define TORUS_EMU_SLOTS      (TORUS_EMU_FIRST_SLOT + TORUS_EMU_MAX_NICS)

/* Holds several senders' full windows while the receiver is descheduled. */
#define TORUS_EMU_INBOX_SIZE ((size_t)4 << 20)

#define TORUS_EMU_CACHE_LINE 64

/* For values that stand alone, and publish no other memory. */
#define TORUS_EMU_LOAD(_field) \
    atomic_load_explicit(&(_field), memory_order_relaxed)
#define TORUS_EMU_STORE(_field, _value) \
    atomic_store_explicit(&(_field), _value, memory_order_relaxed)


/* A link's parameters, in the form that packets need. */
typedef struct {
    _Atomic double byte_time; /* Nanoseconds */
    _Atomic double loss;
    _Atomic double duplication;
    _Atomic double reordering;
    _Atomic uint64_t latency;
    _Atomic uint64_t max_wait;
    _Atomic uint64_t max_packet;
} torus_emu_rules_t;


typedef struct {
    _Alignas(TORUS_EMU_CACHE_LINE) _Atomic uint64_t busy_until;
    _Atomic uint64_t packets;
    _Atomic uint64_t bytes;
    _Atomic uint64_t lost;
    _Atomic uint64_t overflowed;
    _Atomic unsigned state; /* torus_emu_cable_state_t */
    _Atomic bool has_rules; /* Or else it follows the header's */
    torus_emu_rules_t rules;
} torus_emu_link_t;


/* Positions count the inbox's bytes from its opening, and never wrap. */
typedef struct {
    /* Among senders, and between them and open and close */
    _Alignas(TORUS_EMU_CACHE_LINE) pthread_mutex_t lock;
    _Atomic unsigned owner; /* The NIC's node + 1, or 0 if vacant */
    uint64_t seen_alive;    /* When a sender last checked on the owner */

    /* Written by senders, and polled */
    _Alignas(TORUS_EMU_CACHE_LINE) _Atomic uint64_t head;
    _Atomic uint64_t start; /* Nothing before it is in use */

    /* Written by the owner */
    _Alignas(TORUS_EMU_CACHE_LINE) _Atomic uint64_t tail;
    _Atomic uint64_t armed; /* The number of the sleep to end, or 0 */
} torus_emu_slot_t;


typedef struct {
    _Alignas(TORUS_EMU_CACHE_LINE) uint64_t magic;
    uint64_t id;
    uint64_t seed;
    uint64_t netns; /* The inode of the namespace that its sockets are in */
    torus_shape_t shape;
    torus_emu_hardware_t hardware;
    torus_emu_rules_t rules;
    _Atomic unsigned next_node;
    _Atomic unsigned nics_opened;
} torus_emu_header_t;


typedef struct {
    torus_nic_t super;
    torus_emu_t *emu;
    uint64_t random;
    torus_emu_queue_t held;   /* Taken in, and not yet polled */
    torus_emu_parcel_t *lent; /* What the last poll returned from there */

    /* Outside a simulation */
    torus_emu_slot_t *slot;
    uint64_t read;   /* Position in the inbox */
    uint64_t sleeps; /* Calls of arm */
    uint64_t latest; /* Time of a send */
} torus_emu_nic_t;


struct torus_emu {
    torus_emu_header_t *header;
    size_t size;
    torus_shape_t shape;
    torus_emu_link_t *links;
    torus_emu_slot_t *slots;
    char *inboxes;
    int fd; /* Or -1, in a handle that has no path */
    bool joined;
    char path[48];

    /* In a simulation */
    torus_emu_arrival_cb_t arrival_cb;
    void *arrival_arg;
    torus_emu_nic_t **nics; /* By slot */
    torus_emu_queue_t in_flight;
    uint64_t random;
};


/* How a parcel fared on one link. */
typedef struct {
    unsigned copies; /* That came out: 0, 1 or 2 */
    uint64_t sent;   /* When its last byte left the queue; 0 if no rate */
    uint64_t delay;  /* From then until the next node */
} torus_emu_crossing_t;


/* Takes a parcel from its source, whose clock says now. Returns false if the
 * torus is lossless and has no room for it. */
typedef bool (*torus_emu_launch_func_t)(torus_emu_nic_t *nic,
                                        torus_emu_parcel_t header,
                                        torus_emu_payload_t payload,
                                        uint64_t now);


/* emu_link.c */

/* Returns NULL, or a sentence that says what is wrong. */
const char *torus_emu_link_params_check(const torus_emu_link_params_t *params);

void torus_emu_rules_set(torus_emu_rules_t *rules,
                         const torus_emu_link_params_t *params);

/* NULL where the node has no such cable. */
torus_emu_link_t *torus_emu_link_find(const torus_emu_t *emu, unsigned node,
                                      unsigned port);

/* Whether the parcel's first cable is unplugged. */
bool torus_emu_route_is_unplugged(const torus_emu_t *emu,
                                  const torus_emu_parcel_t *parcel);

/* On a lossless torus: 0, -ENETDOWN if a cable on the parcel's way is broken,
 * or -EAGAIN if one has a full queue. */
int torus_emu_route_admit(const torus_emu_t *emu, torus_emu_parcel_t parcel,
                          uint64_t now);

/* Whether all the parcel's packets will fare alike on their way. */
bool torus_emu_route_is_uniform(const torus_emu_t *emu,
                                torus_emu_parcel_t parcel);

/* Charges the parcel to its next link, and moves it to the far end. */
torus_emu_crossing_t torus_emu_link_cross(torus_emu_t *emu,
                                          torus_emu_parcel_t *parcel,
                                          uint64_t now, uint64_t *random);


/* emu_nic.c: the parts of a NIC that do not depend on the clock */

void torus_emu_nic_destroy(torus_emu_nic_t *nic);

unsigned torus_emu_nic_paths(torus_nic_t *nic, unsigned node,
                             torus_nic_path_t paths[TORUS_NIC_MAX_PATHS]);

void torus_emu_nic_node_name(torus_nic_t *nic, unsigned node, char *name,
                             size_t max);

int torus_emu_nic_send(torus_emu_nic_t *nic, const torus_nic_burst_t *burst,
                       uint64_t now, torus_emu_launch_func_t launch);

bool torus_emu_nic_is_full(const torus_emu_nic_t *nic);

/* Keeps a parcel for poll. If the NIC is full and may lose it, frees it. */
void torus_emu_nic_hold(torus_emu_nic_t *nic, torus_emu_parcel_t *parcel);

/* Returns held parcels that are due, and frees those it returned before. */
unsigned torus_emu_nic_poll_held(torus_emu_nic_t *nic,
                                 torus_nic_event_t *events, unsigned max,
                                 uint64_t now);


/* emu_live.c and emu_simulated.c: these give a NIC its slot and operations */

int torus_emu_live_open(torus_emu_nic_t *nic);

int torus_emu_simulated_open(torus_emu_nic_t *nic);


/* emu_socket.c: Unix sockets, under abstract names that end with their owner */

/* Returns a descriptor, -EADDRINUSE or another negated errno. */
int torus_emu_socket_bind(const char *name);

bool torus_emu_socket_is_bound(const char *name);

/* Makes the named socket readable, using ours. */
void torus_emu_socket_ring(int fd, const char *name);

void torus_emu_socket_drain(int fd);


/* emu_inbox.c */

void torus_emu_slot_init(torus_emu_slot_t *slot);

/* Takes the lowest free slot, and sets slot, attr.addr.slot and attr.fd. */
int torus_emu_inbox_open(torus_emu_nic_t *nic);

void torus_emu_inbox_close(torus_emu_nic_t *nic);

/* Whether a live NIC's inbox is so full that a lossless sender is to wait. */
bool torus_emu_inbox_is_crowded(torus_emu_t *emu, torus_nic_addr_t addr,
                                uint64_t now);

/* Returns 0, -ECONNREFUSED if nobody lives there, or -EAGAIN if it is full. */
int torus_emu_inbox_post(torus_emu_nic_t *sender,
                         const torus_emu_parcel_t *header,
                         torus_emu_payload_t payload, uint64_t now);

/* The next parcel or NULL. It stays in place until the next release. */
torus_emu_parcel_t *torus_emu_inbox_take(torus_emu_nic_t *nic);

void torus_emu_inbox_release(torus_emu_nic_t *nic);

/* Asks for the next parcel to make attr.fd readable; false if one is there. */
bool torus_emu_inbox_arm(torus_emu_nic_t *nic);

#endif
