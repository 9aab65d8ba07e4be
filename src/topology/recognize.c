/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * Local rules cannot tell the dimensions apart: a side of 4 looks like two
 * sides of 2, and a side of 3 closes triangles. So each possible shape is laid
 * over the cables by backtracking, first exactly, and then with more and more
 * cables allowed to differ.
 */

#include "recognize.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Hosts weighed for one shape at one distance: about a tenth of a second. */
#define TORUS_RECOGNIZE_MAX_STEPS 20000000


/* What may still differ. Each wrong cable changes the degree at two ends. */
typedef struct {
    int missing;
    int stray;
    int missing_ends;
    int stray_ends;
} torus_slack_t;


/* A node of the shape, in the order of the search. */
typedef struct {
    unsigned node;
    unsigned degree;
    unsigned count; /* Of its neighbours that come before it */
    unsigned earlier[TORUS_MAX_PORTS];
    unsigned cables[TORUS_MAX_PORTS]; /* To each: two across a ring of 2 */
} torus_seat_t;


typedef struct {
    unsigned degree;
    unsigned to_seated; /* Cables to hosts that have a seat */
    bool seated;
} torus_guest_t;


typedef struct {
    const torus_cabling_t *cabling;
    unsigned hosts;
    uint8_t *between; /* Cables between each two hosts */
    torus_guest_t *guests;
    torus_seat_t *seats;
    unsigned *pull; /* For ordering the seats */
    unsigned *host_at;
    unsigned first_choices; /* For the first seat */
    long steps;
} torus_search_t;


static unsigned torus_recognize_degree(const torus_shape_t *shape,
                                       unsigned node)
{
    unsigned port, degree = 0;

    for (port = 0; port < TORUS_MAX_PORTS; ++port) {
        degree += torus_shape_neighbor(shape, node, port) >= 0;
    }

    return degree;
}

static void torus_seat_link(torus_seat_t *seat, unsigned neighbor)
{
    if ((seat->count == 0) || (seat->earlier[seat->count - 1] != neighbor)) {
        seat->earlier[seat->count++] = neighbor;
    }

    ++seat->cables[seat->count - 1];
}

/* Next comes the node with most cables to those before it, and of those the one
 * reached first. That closes squares early, which refutes a wrong turn. */
static void torus_search_order(torus_search_t *search,
                               const torus_shape_t *shape)
{
    unsigned *pull = search->pull; /* 0 once seated */
    unsigned hosts = search->hosts;
    unsigned i, node, port;
    torus_seat_t *seat;
    int next;

    for (node = 0; node < hosts; ++node) {
        pull[node] = 1;
    }

    for (i = 0; i < hosts; ++i) {
        seat  = &search->seats[i];
        *seat = (torus_seat_t){0};
        for (node = 1; node < hosts; ++node) {
            seat->node = (pull[node] > pull[seat->node]) ? node : seat->node;
        }

        pull[seat->node] = 0;
        seat->degree     = torus_recognize_degree(shape, seat->node);
        for (port = 0; port < TORUS_MAX_PORTS; ++port) {
            next = torus_shape_neighbor(shape, seat->node, port);
            if ((next >= 0) && (pull[next] == 0)) {
                torus_seat_link(seat, next);
            } else if (next >= 0) {
                pull[next] += hosts + ((pull[next] == 1) ? (hosts - i) : 0);
            }
        }
    }
}

/* Takes from the slack what seating the host costs; false if that is more. */
static bool torus_search_charge(const torus_search_t *search,
                                const torus_seat_t *seat, unsigned host,
                                torus_slack_t *slack)
{
    const uint8_t *between     = &search->between[host * search->hosts];
    const torus_guest_t *guest = &search->guests[host];
    int surplus                = (int)guest->degree - (int)seat->degree;
    unsigned i, found;

    slack->stray -= (int)guest->to_seated + between[host];
    for (i = 0; i < seat->count; ++i) {
        found = MIN(seat->cables[i],
                    between[search->host_at[seat->earlier[i]]]);
        slack->missing -= (int)(seat->cables[i] - found);
        slack->stray += (int)found;
    }

    slack->missing_ends -= MAX(-surplus, 0);
    slack->stray_ends -= MAX(surplus, 0);
    return (slack->missing >= 0) && (slack->stray >= 0) &&
           (slack->missing_ends >= 0) && (slack->stray_ends >= 0);
}

static void torus_search_move(torus_search_t *search, unsigned host, bool seat)
{
    const uint8_t *between = &search->between[host * search->hosts];
    unsigned other;

    search->guests[host].seated = seat;
    for (other = 0; other < search->hosts; ++other) {
        search->guests[other].to_seated += seat ? between[other]
                                                : -between[other];
    }
}

/* Fills this seat and all after it. Hosts that have every cable come first. */
static bool torus_search_fill(torus_search_t *search, unsigned index,
                              torus_slack_t slack)
{
    unsigned choices = (index == 0) ? search->first_choices : search->hosts;
    unsigned host;
    torus_slack_t left;
    bool filled = index == search->hosts;
    int cost;

    for (cost = 0; !filled && (cost <= slack.missing); ++cost) {
        for (host = 0; !filled && (host < choices) && (--search->steps > 0);
             ++host) {
            left = slack;
            if (!search->guests[host].seated &&
                torus_search_charge(search, &search->seats[index], host,
                                    &left) &&
                (left.missing == (slack.missing - cost))) {
                search->host_at[search->seats[index].node] = host;
                torus_search_move(search, host, true);
                filled = torus_search_fill(search, index + 1, left);
                torus_search_move(search, host, false);
            }
        }
    }

    return filled;
}

/* The ends that are missing even if the best-cabled hosts get the nodes that
 * need most. Also counts the shape's cables. */
static int torus_search_least_missing(const torus_search_t *search,
                                      const torus_shape_t *shape, int *cables_p)
{
    int wanting[TORUS_MAX_PORTS] = {0}; /* Nodes less hosts with more cables */
    int ends = 0, missing = 0;
    unsigned i, more, degree;

    for (i = 0; i < search->hosts; ++i) {
        degree = torus_recognize_degree(shape, i);
        ends += (int)degree;
        for (more = 0; more < TORUS_MAX_PORTS; ++more) {
            wanting[more] += (degree > more) -
                             (search->guests[i].degree > more);
        }
    }

    for (more = 0; more < TORUS_MAX_PORTS; ++more) {
        missing += MAX(wanting[more], 0);
    }

    *cables_p = ends / 2;
    return missing;
}

static bool torus_search_shape(torus_search_t *search,
                               const torus_shape_t *shape, int distance)
{
    int cables, least = torus_search_least_missing(search, shape, &cables);
    int surplus = (int)search->cabling->count - cables;
    int missing = (distance - surplus) / 2;
    int stray   = missing + surplus;
    unsigned dim;

    if ((missing < 0) || (stray < 0) || ((missing + stray) != distance) ||
        (least > (2 * missing))) {
        return false;
    }

    /* With rings only, any node is as good as any other for the first host. */
    search->first_choices = 1;
    for (dim = 0; dim < shape->ndims; ++dim) {
        if (!shape->wrap[dim]) {
            search->first_choices = search->hosts;
        }
    }

    search->steps = TORUS_RECOGNIZE_MAX_STEPS;
    torus_search_order(search, shape);
    return torus_search_fill(search, 0,
                             (torus_slack_t){missing, stray, 2 * missing,
                                             2 * stray});
}

static bool torus_search_wraps(torus_search_t *search, torus_shape_t *shape,
                               bool mixed, int distance)
{
    unsigned all = (1u << shape->ndims) - 1;
    unsigned lines, dim;

    for (lines = 0; lines <= all; ++lines) {
        for (dim = 0; dim < shape->ndims; ++dim) {
            shape->wrap[dim] = !(lines & (1u << dim));
        }

        if ((mixed == ((lines != 0) && (lines != all))) &&
            torus_search_shape(search, shape, distance)) {
            return true;
        }
    }

    return false;
}

/* Tries every shape whose sides do not grow from x to z. */
static bool torus_search_sides(torus_search_t *search, torus_shape_t *shape,
                               bool mixed, int distance)
{
    unsigned x, y, z;

    for (z = 1; (z * z * z) <= search->hosts; ++z) {
        for (y = z; (y * y * z) <= search->hosts; ++y) {
            x      = search->hosts / (y * z);
            *shape = (torus_shape_t){.ndims = 1 + (y > 1) + (z > 1),
                                     .side  = {x, y, z}};
            if (((x * y * z) == search->hosts) &&
                torus_search_wraps(search, shape, mixed, distance)) {
                return true;
            }
        }
    }

    return false;
}

static int torus_search_run(torus_search_t *search, const torus_shape_t *wanted,
                            torus_shape_t *shape)
{
    const torus_cabling_t *cabling = search->cabling;
    unsigned i, a, b;
    int distance;

    for (i = 0; i < cabling->count; ++i) {
        a = cabling->cables[i].hosts[0];
        b = cabling->cables[i].hosts[1];
        ++search->guests[a].degree;
        ++search->guests[b].degree;
        ++search->between[(a * search->hosts) + b];
        search->between[(b * search->hosts) + a] += a != b;
    }

    if (wanted != NULL) {
        *shape = *wanted;
    }

    for (distance = 0; distance <= TORUS_RECOGNIZE_MAX_DISTANCE; ++distance) {
        if (wanted ? torus_search_shape(search, shape, distance)
                   : (torus_search_sides(search, shape, false, distance) ||
                      torus_search_sides(search, shape, true, distance))) {
            return distance;
        }
    }

    return -ENOENT;
}

int torus_recognize(const torus_cabling_t *cabling, const torus_shape_t *wanted,
                    torus_shape_t *shape, unsigned *host_at)
{
    unsigned hosts        = cabling->hosts;
    torus_search_t search = {.cabling = cabling,
                             .hosts   = hosts,
                             .between = calloc(hosts, hosts),
                             .guests  = calloc(hosts, sizeof(torus_guest_t)),
                             .seats   = calloc(hosts, sizeof(torus_seat_t)),
                             .pull    = calloc(hosts, sizeof(unsigned)),
                             .host_at = host_at};
    int result            = -ENOMEM;

    if (search.between && search.guests && search.seats && search.pull) {
        result = torus_search_run(&search, wanted, shape);
    }

    free(search.pull);
    free(search.seats);
    free(search.guests);
    free(search.between);
    return result;
}
