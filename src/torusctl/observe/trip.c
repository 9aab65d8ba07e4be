/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "trip.h"

#include "node/echo.h"

#include <base/clock.h>
#include <topology/route.h>

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Far more than a busy queue delays a packet. */
#define TORUSCTL_TRIP_PATIENCE (50 * TORUS_MSEC)

/* So that a lost packet is no fault. */
#define TORUSCTL_TRIP_TRIES 4

/* What a jumbo frame holds. */
#define TORUSCTL_TRIP_MAX_LENGTH 8972

/* In flight: fills 25 Gbit/s at a round trip of 30 us, and no port's queue. */
#define TORUSCTL_TRIP_WINDOW (96 * 1024)

/* A rate is the best of several slices, since a busy core spoils some. The
 * first is left out: it holds the burst that a shaper allows. */
#define TORUSCTL_TRIP_SLICES 3
#define TORUSCTL_TRIP_SLICE  (20 * TORUS_MSEC)


typedef struct {
    const torusctl_view_t *view;
    torusctl_trip_t trip;
    size_t length; /* Of each probe */
    uint64_t patience;
    uint32_t first_tag;
    int fd;
    torus_nic_t *near;
    torus_nic_t *far;
} torusctl_prober_t;


/* Never repeats, so that a late reply is not taken for a later probe's. */
static uint32_t torusctl_trip_next_tag;


/* A plane whose path has "via" alone between its two ends, or -1. */
static int torusctl_trip_plane(const torus_shape_t *shape, unsigned from,
                               unsigned via, unsigned to)
{
    unsigned plane;

    for (plane = 0; plane < (2 * shape->ndims); ++plane) {
        if ((torus_shape_neighbor(shape, from,
                                  torus_route_port(shape, plane, from, to)) ==
             (int)via) &&
            (torus_shape_neighbor(shape, via,
                                  torus_route_port(shape, plane, via, to)) ==
             (int)to)) {
            return (int)plane;
        }
    }

    return -1;
}

torusctl_trip_t torusctl_trip_across(const torus_shape_t *shape, unsigned node,
                                     unsigned port)
{
    unsigned next = torus_shape_neighbor(shape, node, port);

    return (torusctl_trip_t){node, next, torus_route_plane(shape, node, port),
                             torus_route_plane(shape, next, port ^ 1)};
}

bool torusctl_trip_through(const torus_shape_t *shape, unsigned node,
                           unsigned port, torusctl_trip_t *trip)
{
    unsigned via = torus_shape_neighbor(shape, node, port);
    int to, out, back;
    unsigned turn;

    for (turn = 0; turn < TORUS_MAX_PORTS; ++turn) {
        to = torus_shape_neighbor(shape, via, (port + turn) % TORUS_MAX_PORTS);
        if ((to < 0) || (to == (int)node)) {
            continue;
        }

        out  = torusctl_trip_plane(shape, node, via, to);
        back = torusctl_trip_plane(shape, to, via, node);
        if ((out >= 0) && (back >= 0)) {
            *trip = (torusctl_trip_t){node, to, out, back};
            return true;
        }
    }

    return false;
}

bool torusctl_trips_are_allowed(const torusctl_view_t *view)
{
    int fd = (view->emu == NULL) ? torusctl_echo_open() : -1;

    return (view->emu != NULL) || ((fd >= 0) && (close(fd) == 0));
}

static void torusctl_prober_open(torusctl_prober_t *prober,
                                 const torusctl_view_t *view,
                                 torusctl_trip_t trip)
{
    const unsigned *side = view->shape.side;

    *prober = (torusctl_prober_t){.view      = view,
                                  .trip      = trip,
                                  .length    = TORUSCTL_ECHO_MIN_LENGTH,
                                  .patience  = TORUSCTL_TRIP_PATIENCE,
                                  .first_tag = torusctl_trip_next_tag};
    if (view->emu == NULL) {
        prober->fd = torusctl_echo_open();
        if (prober->fd < 0) {
            exit(torusctl_error("cannot open an ICMP socket: %m"));
        }
    } else if (torus_emu_nic_open(view->emu, trip.from, &prober->near) ||
               torus_emu_nic_open(view->emu, trip.to, &prober->far)) {
        exit(torusctl_error("the emulated torus has no room for another NIC"));
    } else {
        /* No path has more hops than the sum of the sides. */
        prober->patience += (uint64_t)(2.0 * (side[0] + side[1] + side[2]) *
                                       TORUS_SEC * prober->near->attr.latency);
    }
}

static void torusctl_prober_close(torusctl_prober_t *prober)
{
    if (prober->view->emu == NULL) {
        close(prober->fd);
    } else {
        prober->far->ops->close(prober->far);
        prober->near->ops->close(prober->near);
    }
}

static void torusctl_prober_post(torus_nic_t *from, const torus_nic_t *to,
                                 unsigned plane, void *data, size_t length)
{
    struct iovec iov        = {data, length};
    torus_nic_burst_t burst = {to->attr.addr, plane,  &iov, 1,
                               length,        length, 0};

    from->ops->send(from, &burst, torus_clock_now());
}

static void torusctl_prober_send(torusctl_prober_t *prober)
{
    const torus_membership_t *member = &prober->view->node.record.membership;
    const torusctl_trip_t *trip      = &prober->trip;
    static uint32_t packet[TORUSCTL_TRIP_MAX_LENGTH / sizeof(uint32_t)];

    packet[0] = torusctl_trip_next_tag++;
    if (prober->view->emu != NULL) {
        torusctl_prober_post(prober->near, prober->far, trip->out, packet,
                             prober->length);
    } else {
        torusctl_echo_send(prober->fd,
                           torus_membership_address(member, trip->from,
                                                    trip->back),
                           torus_membership_address(member, trip->to,
                                                    trip->out),
                           prober->length, packet[0]);
    }
}

/* On an emulated torus it also answers for the far end. */
static bool torusctl_prober_take(torusctl_prober_t *prober, uint32_t *tag_p)
{
    torus_nic_t *near = prober->near, *far = prober->far;
    torus_nic_event_t event;

    if (prober->view->emu == NULL) {
        return torusctl_echo_receive(prober->fd, tag_p);
    }

    while (far->ops->poll(far, &event, 1, torus_clock_now()) > 0) {
        torusctl_prober_post(far, near, prober->trip.back, event.data,
                             event.length);
    }

    if ((near->ops->poll(near, &event, 1, torus_clock_now()) == 0) ||
        (event.length < sizeof(*tag_p))) {
        return false;
    }

    memcpy(tag_p, event.data, sizeof(*tag_p));
    return true;
}

static void torusctl_prober_sleep(torusctl_prober_t *prober, uint64_t deadline)
{
    torus_nic_t *nics[] = {prober->near, prober->far};
    struct pollfd fds[] = {{prober->fd, POLLIN, 0}, {-1, POLLIN, 0}};
    uint64_t due, now = torus_clock_now();
    struct timespec timeout;
    unsigned i;

    for (i = 0; (i < 2) && (prober->view->emu != NULL); ++i) {
        fds[i].fd = nics[i]->attr.fd;
        due       = nics[i]->ops->arm(nics[i], now);
        deadline  = MIN(deadline, due);
    }

    timeout = torus_clock_until(deadline, now);
    ppoll(fds, 2, &timeout, NULL);
}

/* Returns false if patience runs out before a reply comes. */
static bool torusctl_prober_await(torusctl_prober_t *prober, uint32_t *tag_p)
{
    uint64_t deadline = torus_clock_now() + prober->patience;
    bool late;

    for (;;) {
        /* Read first: this process may have been the one that was slow. */
        late = torus_clock_now() >= deadline;
        while (torusctl_prober_take(prober, tag_p)) {
            if (*tag_p >= prober->first_tag) {
                return true;
            }
        }

        if (late) {
            return false;
        }

        torusctl_prober_sleep(prober, deadline);
    }
}

double torusctl_trip_time(const torusctl_view_t *view, torusctl_trip_t trip)
{
    torusctl_prober_t prober;
    double seconds = -1;
    uint64_t start;
    uint32_t tag;

    torusctl_prober_open(&prober, view, trip);
    start = torus_clock_now();
    torusctl_prober_send(&prober);
    if (torusctl_prober_await(&prober, &tag)) {
        seconds = (double)(torus_clock_now() - start) / TORUS_SEC;
    }

    torusctl_prober_close(&prober);
    return seconds;
}

bool torusctl_trip_works(const torusctl_view_t *view, torusctl_trip_t trip)
{
    unsigned tries;

    for (tries = 0; tries < TORUSCTL_TRIP_TRIES; ++tries) {
        if (torusctl_trip_time(view, trip) >= 0) {
            return true;
        }
    }

    return false;
}

/* Keeps the window full for a slice. A reply settles all probes before it. */
static double torusctl_prober_slice(torusctl_prober_t *prober,
                                    uint32_t *settled_p)
{
    uint32_t window = TORUSCTL_TRIP_WINDOW / prober->length;
    uint64_t start  = torus_clock_now(), elapsed;
    uint64_t bytes  = 0;
    uint32_t tag;

    do {
        while ((torusctl_trip_next_tag - *settled_p) < window) {
            torusctl_prober_send(prober);
        }

        if (torusctl_prober_await(prober, &tag)) {
            *settled_p = MAX(*settled_p, tag + 1);
            bytes += prober->length;
        } else {
            *settled_p = torusctl_trip_next_tag;
        }

        elapsed = torus_clock_now() - start;
    } while (elapsed < TORUSCTL_TRIP_SLICE);

    return (double)bytes * TORUS_SEC / (double)elapsed;
}

double torusctl_trip_rate(const torusctl_view_t *view, torusctl_trip_t trip)
{
    unsigned port    = torus_route_port(&view->shape, trip.out, trip.from,
                                        trip.to);
    uint32_t settled = torusctl_trip_next_tag, tag;
    torusctl_prober_t prober;
    double rate, best = 0;
    unsigned slice;

    torusctl_prober_open(&prober, view, trip);
    prober.length = (view->emu != NULL) ? prober.near->attr.max_packet
                                        : view->node.links[port].mtu;
    prober.length = MAX(MIN(prober.length, TORUSCTL_TRIP_MAX_LENGTH),
                        TORUSCTL_ECHO_MIN_LENGTH);

    for (slice = 0; slice <= TORUSCTL_TRIP_SLICES; ++slice) {
        rate = torusctl_prober_slice(&prober, &settled);
        best = (slice > 0) ? MAX(best, rate) : 0;
    }

    /* The next measurement starts with empty queues. */
    while ((settled < torusctl_trip_next_tag) &&
           torusctl_prober_await(&prober, &tag)) {
        settled = tag + 1;
    }

    torusctl_prober_close(&prober);
    return best;
}
