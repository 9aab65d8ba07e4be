/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_EMU_H_
#define TORUS_EMU_H_

/*
 * An emulated torus: links and NICs in memory that its processes share. The
 * sender walks each packet along its route, so there is no router process.
 * A link is one direction of a cable, named by the node and port it leaves.
 * Functions that can fail return 0 or a negated errno.
 */

#include <nic/torus_nic.h>
#include <topology/shape.h>

#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TORUS_EMU_MAX_NICS  4096
#define TORUS_EMU_NAME_MAX  64
#define TORUS_EMU_ERROR_MAX 256

/* What UDP over IPv4 carries at MTUs of 1280 and 9000. */
#define TORUS_EMU_SAFE_PACKET 1252
#define TORUS_EMU_MAX_PACKET  8972

/* As on Blue Gene's torus. */
#define TORUS_EMU_SMALL_PACKET 256

/* The bytes that Ethernet, IPv4 and UDP add to a packet. They take a link's
 * time, and are left out of its counters. */
#define TORUS_EMU_FRAMING 66


typedef struct torus_emu torus_emu_t;


/* All zeros is a perfect link. */
typedef struct {
    double rate;        /* Bytes a second, at least 1; 0 for no limit */
    double latency;     /* Seconds, up to 60 */
    double loss;        /* Each packet's chance, 0 to 1, of being dropped, */
    double duplication; /* of being repeated, */
    double reordering;  /* and of being held back for up to a millisecond */
    size_t max_packet;  /* Longer packets vanish; 0 for no limit */
    size_t queue;       /* Bytes that can wait for the rate; 0 for 512 KiB */
} torus_emu_link_params_t;


typedef enum {
    TORUS_EMU_CABLE_WHOLE,
    TORUS_EMU_CABLE_CUT,      /* Packets vanish, and nobody is told */
    TORUS_EMU_CABLE_UNPLUGGED /* Also, its two ends' sends get -ENETDOWN */
} torus_emu_cable_state_t;


typedef struct {
    uint64_t packets; /* Carried */
    uint64_t bytes;
    uint64_t lost;       /* Packets dropped by chance, a cut or their length */
    uint64_t overflowed; /* Packets dropped by a full queue */
} torus_emu_counters_t;


/* All zeros is like Ethernet, and all three are like Blue Gene. */
typedef struct {
    /* Full queues and broken cables hold the sender back, and nothing is lost.
     * Packets keep their order unless the links have reordering. */
    bool lossless;
    bool one_route;     /* The shortest, along x, then y, then z */
    bool small_packets; /* TORUS_EMU_SMALL_PACKET, with no framing */
} torus_emu_hardware_t;


/* Tells a simulation, from inside torus_emu_advance, that a NIC has an event
 * to poll. It must not call any NIC. */
typedef void (*torus_emu_arrival_cb_t)(void *arg, torus_nic_addr_t addr);


typedef struct {
    torus_shape_t shape;
    torus_emu_link_params_t link; /* Of every link, at first */
    const char *name;             /* For other commands to join by; or NULL */
    uint64_t seed;                /* Of the links' chances */
    torus_emu_hardware_t hardware;

    /* If set, the torus is a simulation: it lives in one thread, uses no
     * descriptor and no clock, and repeats exactly from its seed. */
    torus_emu_arrival_cb_t arrival_cb;
    void *arrival_arg;
} torus_emu_params_t;


extern const torus_nic_driver_t torus_emu_driver;

/* Makes a torus, or joins the one that this user already runs under the name,
 * whose links then stay as they are. On failure "error" holds a sentence that
 * names the cause: a bad parameter, say, or the other torus's shape. */
int torus_emu_create(const torus_emu_params_t *params, torus_emu_t **emu_p,
                     char error[TORUS_EMU_ERROR_MAX]);

/* The path for torus_emu_attach. It works until the handle that came from
 * torus_emu_create is detached, or its process ends or calls exec. */
const char *torus_emu_path(const torus_emu_t *emu);

/* Joins the torus at the path that "torusctl run --emulate" gives its command
 * in UCX_TORUS_EMULATOR. Returns -EINVAL if the file is no torus, and -EXDEV
 * if the torus is in another network namespace. */
int torus_emu_attach(const char *path, torus_emu_t **emu_p);

/* Joins the torus that this user runs under the name, or returns -ENOENT. */
int torus_emu_find(const char *name, torus_emu_t **emu_p);

/* Releases any handle. The torus ends with its last one. */
void torus_emu_detach(torus_emu_t *emu);

/* Equal in all processes of one torus. */
uint64_t torus_emu_id(const torus_emu_t *emu);

const torus_shape_t *torus_emu_shape(const torus_emu_t *emu);

torus_emu_hardware_t torus_emu_hardware(const torus_emu_t *emu);

/* Hands out the nodes in turn, across all processes of the torus. */
unsigned torus_emu_next_node(torus_emu_t *emu);

/* The torus must stay attached until the NIC is closed. Returns -EINVAL for a
 * node outside the shape, and -ENOSPC past TORUS_EMU_MAX_NICS. */
int torus_emu_nic_open(torus_emu_t *emu, unsigned node, torus_nic_t **nic_p);

/* Moves a simulation's packets up to the time "now", which never decreases.
 * Returns when one moves next; a send makes that the time of the send. */
uint64_t torus_emu_advance(torus_emu_t *emu, uint64_t now);


/* The next three may be called under traffic, and return -ENODEV where the
 * node has no such cable. */

/* Changes one direction. Returns -EINVAL for a parameter out of range, and
 * -EPERM on a lossless torus, whose packets would overtake. */
int torus_emu_set_link(torus_emu_t *emu, unsigned node, unsigned port,
                       const torus_emu_link_params_t *params);

/* Cuts or mends both directions. */
int torus_emu_set_cable(torus_emu_t *emu, unsigned node, unsigned port,
                        torus_emu_cable_state_t state);

int torus_emu_link_counters(const torus_emu_t *emu, unsigned node,
                            unsigned port, torus_emu_counters_t *counters);

/* False also where the node has no such cable. */
bool torus_emu_cable_is_whole(const torus_emu_t *emu, unsigned node,
                              unsigned port);

/* A short table: every link of a small torus, or else the totals by direction
 * and the busiest links. */
void torus_emu_print_traffic(const torus_emu_t *emu, FILE *stream);

#ifdef __cplusplus
}
#endif

#endif
