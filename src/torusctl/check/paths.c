/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * Sends an echo down every path from this node, and blames each that stays
 * silent on its first cable that no answered path has crossed.
 */

#include "check.h"

#include "node/echo.h"
#include "wait.h"

#include <topology/route.h>

#include <stdio.h>
#include <stdlib.h>

/* Tells these replies from late ones to the cable tests. */
#define TORUSCTL_CHECK_PATH_TAG (1u << 31)

/* A screenful; the first faults usually explain the rest. */
#define TORUSCTL_CHECK_MAX_BLAMED 12


/* What is known of one node. The masks have a bit for each plane or port. */
typedef struct {
    uint8_t planes;   /* Of the paths to it */
    uint8_t answered; /* Those that led there */
    uint8_t crossed;  /* Its ports that such a path left by */
    uint8_t blamed;   /* Its ports where a silent path stops */
} torusctl_check_dest_t;


typedef struct {
    torusctl_check_t *check;
    const torus_membership_t *membership;
    torusctl_check_dest_t *dests;
    unsigned nodes;
    unsigned paths;
    unsigned silent;
} torusctl_survey_t;


static void torusctl_survey_collect(torusctl_survey_t *survey)
{
    unsigned dest, plane;
    uint32_t tag;

    while (torusctl_echo_receive(survey->check->echo_fd, &tag)) {
        dest  = (tag ^ TORUSCTL_CHECK_PATH_TAG) / TORUS_MAX_PORTS;
        plane = 1u << ((tag ^ TORUSCTL_CHECK_PATH_TAG) % TORUS_MAX_PORTS);
        if ((dest < survey->nodes) && (survey->dests[dest].planes & plane) &&
            !(survey->dests[dest].answered & plane)) {
            survey->dests[dest].answered |= plane;
            --survey->silent;
        }
    }
}

/* Echoes for a dead cable would only queue up, slowly, behind its ARP. */
static bool torusctl_survey_can_leave(const torusctl_survey_t *survey,
                                      unsigned dest, unsigned plane)
{
    const torus_membership_t *membership = survey->membership;
    unsigned port = torus_route_port(&membership->shape, plane,
                                     membership->node, dest);

    return survey->check->ports[port].plate.is_alive;
}

/* Each round has the replies come back in another plane, so that a fault on
 * the way back is not taken for one on the way out. */
static void torusctl_survey_round(torusctl_survey_t *survey, unsigned round)
{
    const torus_membership_t *membership = survey->membership;
    unsigned planes                      = 2 * membership->shape.ndims;
    uint32_t source = torus_membership_address(membership, membership->node,
                                               round % planes);
    const torusctl_check_dest_t *known;
    unsigned dest, plane;
    uint64_t deadline;

    for (dest = 0; dest < survey->nodes; ++dest) {
        known = &survey->dests[dest];
        for (plane = 0; plane < planes; ++plane) {
            if ((known->planes & ~known->answered & (1u << plane)) &&
                torusctl_survey_can_leave(survey, dest, plane)) {
                torusctl_echo_send(survey->check->echo_fd, source,
                                   torus_membership_address(membership, dest,
                                                            plane),
                                   TORUSCTL_ECHO_MIN_LENGTH,
                                   TORUSCTL_CHECK_PATH_TAG |
                                           ((dest * TORUS_MAX_PORTS) + plane));
            }
        }

        torusctl_survey_collect(survey);
    }

    deadline = torusctl_now_ms() + TORUSCTL_CHECK_WAIT_MS;
    while ((survey->silent > 0) &&
           torusctl_await(survey->check->echo_fd, deadline)) {
        torusctl_survey_collect(survey);
    }
}

/* Marks an answered path's cables as crossed, or a silent one's suspect. */
static void torusctl_survey_walk(torusctl_survey_t *survey, unsigned dest,
                                 unsigned plane, bool answered)
{
    const torus_shape_t *shape = &survey->membership->shape;
    unsigned at, port;

    for (at = survey->membership->node; at != dest;
         at = torus_shape_neighbor(shape, at, port)) {
        port = torus_route_port(shape, plane, at, dest);
        if (answered) {
            survey->dests[at].crossed |= 1u << port;
        } else if (!(survey->dests[at].crossed & (1u << port))) {
            survey->dests[at].blamed |= 1u << port;
            return;
        }
    }
}

static void torusctl_survey_walk_all(torusctl_survey_t *survey, bool answered)
{
    const torusctl_check_dest_t *known;
    unsigned dest, plane;

    for (dest = 0; dest < survey->nodes; ++dest) {
        known = &survey->dests[dest];
        for (plane = 0; plane < TORUS_MAX_PORTS; ++plane) {
            if (known->planes &
                (answered ? known->answered : ~known->answered) &
                (1u << plane)) {
                torusctl_survey_walk(survey, dest, plane, answered);
            }
        }
    }
}

/* Leaves out what the tests of this node's cables have named already. */
static void torusctl_survey_forgive(torusctl_survey_t *survey)
{
    const torusctl_check_t *check = survey->check;
    unsigned port;

    torusctl_for_each_port(port, survey->membership) {
        if (!check->ports[port].works) {
            survey->dests[survey->membership->node].blamed &= ~(1u << port);
            survey->dests[torusctl_node_neighbor(&check->node, port)].blamed &=
                    ~(1u << (port ^ 1));
        } else if (check->ports[port].ends_transit) {
            survey->dests[torusctl_node_neighbor(&check->node, port)].blamed =
                    0;
        }
    }
}

static void torusctl_survey_blame(torusctl_survey_t *survey)
{
    const torusctl_node_t *node = &survey->check->node;
    unsigned shown              = 0;
    unsigned at, port, next;

    for (at = 0; at < survey->nodes; ++at) {
        for (port = 0; port < TORUS_MAX_PORTS; ++port) {
            if (!(survey->dests[at].blamed & (1u << port)) ||
                (shown++ >= TORUSCTL_CHECK_MAX_BLAMED)) {
                continue;
            }

            next = torus_shape_neighbor(&survey->membership->shape, at, port);
            torusctl_finding_detail(
                    survey->check->findings,
                    "they stop between %s %s and %s: %s",
                    torusctl_node_name(node, at).text, torus_port_name(port),
                    torusctl_node_name(node, next).text,
                    (survey->dests[next].answered == 0)
                            ? "no path reaches that node"
                    : (survey->dests[at].crossed == 0)
                            ? "a dead cable, or a firewall that drops forwarded packets"
                            : "a dead or wrong cable");
        }
    }

    if (shown > TORUSCTL_CHECK_MAX_BLAMED) {
        torusctl_finding_detail(survey->check->findings,
                                "and at %u more cables",
                                shown - TORUSCTL_CHECK_MAX_BLAMED);
    }
}

static void torusctl_survey_list_paths(torusctl_survey_t *survey)
{
    const torus_membership_t *membership = survey->membership;
    torus_nic_path_t paths[TORUS_NIC_MAX_PATHS];
    unsigned dest, count;

    for (dest = 0; dest < survey->nodes; ++dest) {
        count = (dest == membership->node)
                        ? 0
                        : torus_route_paths(&membership->shape,
                                            membership->node, dest, paths);
        survey->paths += count;
        while (count-- > 0) {
            survey->dests[dest].planes |= 1u << paths[count].plane;
        }
    }

    survey->silent = survey->paths;
}

void torusctl_check_paths(torusctl_check_t *check)
{
    const torus_membership_t *membership = &check->node.record.membership;
    torusctl_survey_t survey             = {.check      = check,
                                            .membership = membership,
                                            .nodes = torus_shape_nodes(&membership->shape)};
    unsigned round;

    survey.dests = torusctl_alloc(survey.nodes, sizeof(*survey.dests));
    torusctl_survey_list_paths(&survey);
    for (round = 0;
         (round < torusctl_check_pings(check)) && (survey.silent > 0);
         ++round) {
        torusctl_survey_round(&survey, round);
    }

    if (survey.silent == 0) {
        torusctl_finding(check->findings, TORUSCTL_LEVEL_OK,
                         "paths: %u of %u answer", survey.paths, survey.paths);
    } else {
        torusctl_check_fault(check, "paths: %u of %u do not answer",
                             survey.silent, survey.paths);
        torusctl_survey_walk_all(&survey, true);
        torusctl_survey_walk_all(&survey, false);
        torusctl_survey_forgive(&survey);
        torusctl_survey_blame(&survey);
    }

    free(survey.dests);
}
