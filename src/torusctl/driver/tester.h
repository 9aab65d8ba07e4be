/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUSCTL_TESTER_H_
#define TORUSCTL_TESTER_H_

/*
 * The near end of a driver's test. It sends packets to a mirror, and holds each
 * one that comes back to what the driver has declared. Functions that return
 * bool return false once there is a fault.
 */

#include "mirror.h"
#include "output.h"
#include "packet.h"

#include <base/clock.h>

#include <stdatomic.h>

/* The longest burst that is tried, and the most events asked for at once. */
#define TORUSCTL_TESTER_MAX_BURST  65536
#define TORUSCTL_TESTER_MAX_EVENTS 16

/* After this long, a packet on a NIC that is not reliable is sent again. */
#define TORUSCTL_TESTER_RETRY (20 * TORUS_MSEC)


/* One burst to send. */
typedef struct {
    torus_nic_addr_t dest;
    unsigned path; /* An index into the list of paths to that node */
    size_t length;
    size_t packet_size;
    unsigned pieces; /* To gather it from */
    unsigned flags;  /* Of its packets */
} torusctl_volley_t;


typedef struct {
    torus_driver_t driver;
    torus_nic_t *nic;
    torusctl_mirror_t mirror;
    unsigned path_count; /* To the mirror */
    size_t best_packet;  /* The longest that passed on the shortest path */
    uint64_t timeout;
    unsigned other_descriptors; /* Open before the NIC was */

    torusctl_findings_t findings;
    json_t *figures;
    torusctl_text_t fault; /* The first */

    unsigned max_events;
    uint32_t sent;     /* Packets that are not blank, which are numbered */
    uint32_t returned; /* How many of those have come back */
    uint8_t *seen;     /* Which, by number */
    torusctl_packet_t latest[TORUS_NIC_MAX_PATHS];
    uint64_t blanks_returned;
    uint32_t refused; /* One more than the latest refused packet's number */
    uint64_t last_traffic;
    char *packed, *scattered;

    /* For the watchdog: the driver's operation that was called last */
    _Atomic(const char *) operation;
    atomic_uint calls;
} torusctl_tester_t;


unsigned torusctl_count_descriptors(void);

void torusctl_tester_init(torusctl_tester_t *tester, uint64_t timeout,
                          bool json);

/* Prints any fault, and returns the exit code. */
int torusctl_tester_finish(torusctl_tester_t *tester);

bool torusctl_tester_fail(torusctl_tester_t *tester, const char *format, ...)
        __attribute__((format(printf, 2, 3)));

bool torusctl_tester_is_well(const torusctl_tester_t *tester);

bool torusctl_tester_has(const torusctl_tester_t *tester, unsigned ability);

/* Goes before a call of the driver, which must return within the timeout. */
void torusctl_tester_calling(torusctl_tester_t *tester, const char *operation);

/* So many packets to the mirror, in one piece and on the shortest path. There
 * are fewer if they would not fit in a burst. */
torusctl_volley_t torusctl_tester_volley(const torusctl_tester_t *tester,
                                         size_t packet_size, unsigned packets);

/* Returns what the driver did. */
int torusctl_tester_send(torusctl_tester_t *tester,
                         const torusctl_volley_t *volley);

/* Returns the number of events. */
unsigned torusctl_tester_poll(torusctl_tester_t *tester);

/* Polls, and rests a little if nothing came. */
bool torusctl_tester_await(torusctl_tester_t *tester);

/* Sends the volley, repeatedly on a NIC that may lose it, until each of its
 * packets has come back. Returns 0, -ETIMEDOUT or the driver's error. */
int torusctl_tester_try_trip(torusctl_tester_t *tester,
                             const torusctl_volley_t *volley, uint64_t timeout);

/* The same, where failing is a fault. */
bool torusctl_tester_trip(torusctl_tester_t *tester,
                          const torusctl_volley_t *volley);

#endif
