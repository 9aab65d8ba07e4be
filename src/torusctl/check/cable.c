/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "check.h"

#include "node/echo.h"
#include "wait.h"

#include <topology/route.h>

#include <stdio.h>

/* The least that IPv4 allows. */
#define TORUSCTL_CHECK_MIN_MTU 68

/* Ports take frames this much over their MTU, as room for a VLAN tag. */
#define TORUSCTL_CHECK_MTU_SLACK 4


uint32_t torusctl_check_address_via(const torus_membership_t *membership,
                                    unsigned at, unsigned port)
{
    const torus_shape_t *shape = &membership->shape;

    return torus_membership_address(membership,
                                    torus_shape_neighbor(shape, at, port),
                                    torus_route_plane(shape, at, port));
}

/* Whether an echo of this length crosses the cable and comes back on it. */
static bool torusctl_check_echo(const torusctl_check_t *check, unsigned port,
                                unsigned length)
{
    const torus_membership_t *membership = &check->node.record.membership;
    unsigned neighbor = torusctl_node_neighbor(&check->node, port);
    uint32_t tag      = (port << 16) | length;
    uint64_t deadline;
    uint32_t answered;
    unsigned attempt, tries;

    /* Longer pings follow a short one, which has settled ARP */
    tries = (length == TORUSCTL_ECHO_MIN_LENGTH) ? torusctl_check_pings(check)
                                                 : TORUSCTL_CHECK_TRIES;
    for (attempt = 0; attempt < tries; ++attempt) {
        torusctl_echo_send(check->echo_fd,
                           torusctl_check_address_via(membership, neighbor,
                                                      port ^ 1),
                           torusctl_check_address_via(membership,
                                                      membership->node, port),
                           length, tag);
        deadline = torusctl_now_ms() + TORUSCTL_CHECK_WAIT_MS;
        while (torusctl_await(check->echo_fd, deadline)) {
            if (torusctl_echo_receive(check->echo_fd, &answered) &&
                (answered == tag)) {
                return true;
            }
        }
    }

    return false;
}

static unsigned torusctl_check_longest_echo(const torusctl_check_t *check,
                                            unsigned port, unsigned too_long)
{
    unsigned passes = TORUSCTL_CHECK_MIN_MTU;
    unsigned middle;

    while ((too_long - passes) > 1) {
        middle = (passes + too_long) / 2;
        *(torusctl_check_echo(check, port, middle) ? &passes
                                                   : &too_long) = middle;
    }

    return passes;
}

static unsigned torusctl_check_cap_length(unsigned length)
{
    return (length < TORUSCTL_ECHO_MAX_LENGTH) ? length
                                               : TORUSCTL_ECHO_MAX_LENGTH;
}

static void torusctl_check_mtu(torusctl_check_t *check, unsigned port,
                               const char *title, const char *expected)
{
    unsigned mtu = torusctl_check_cap_length(check->node.links[port].mtu);

    if (!torusctl_check_echo(check, port, mtu)) {
        torusctl_check_fault(
                check, "%s: the MTUs disagree: %u here, but about %u on %s",
                title, mtu,
                torusctl_check_longest_echo(check, port, mtu) -
                        TORUSCTL_CHECK_MTU_SLACK,
                expected);
    } else if (!torusctl_check_echo(check, port,
                                    torusctl_check_cap_length(2 * mtu))) {
        /* We sent fragments that fit, and the reply's were longer. */
        torusctl_check_fault(check,
                             "%s: the MTUs disagree: %u here, but more on %s",
                             title, mtu, expected);
    } else {
        torusctl_finding(
                check->findings, TORUSCTL_LEVEL_OK, "%s: %s, MTU %u%s", title,
                expected, mtu,
                check->ports[port].plate.is_legible
                        ? ""
                        : " (its arp_ignore hides which fabric file it has)");
    }
}

/* What is wrong at this end, or NULL. */
static const char *torusctl_check_link_fault(const torusctl_link_t *link)
{
    if (link->index == 0) {
        return "the interface is gone";
    } else if (!link->is_up) {
        return "the interface is down; run 'torusctl up' again";
    } else if (!link->has_carrier) {
        return "no carrier: the cable is dead, or the other end is down";
    }

    return NULL;
}

static bool torusctl_check_far_end(torusctl_check_t *check, unsigned port,
                                   const char *title, const char *expected)
{
    const torusctl_node_t *node = &check->node;
    torusctl_nameplate_t *plate = &check->ports[port].plate;
    unsigned neighbor           = torusctl_node_neighbor(node, port);

    torusctl_nameplate_read(check->arp_fd, &node->record.membership,
                            &node->links[port], neighbor, plate);
    if (!plate->is_alive) {
        torusctl_check_fault(
                check,
                "%s: expected %s, found nobody: the cable is dead, or that node has not run 'torusctl up'",
                title, expected);
    } else if (plate->is_legible && !plate->same_file) {
        torusctl_check_fault(
                check,
                "%s: expected %s, found a node with a different fabric file",
                title, expected);
    } else if (plate->is_legible && (plate->node != neighbor)) {
        torusctl_check_fault(check, "%s: miscabled: expected %s, found %s",
                             title, expected,
                             torusctl_node_name(node, plate->node).text);
    } else {
        return true;
    }

    return false;
}

void torusctl_check_cable(torusctl_check_t *check, unsigned port)
{
    const torusctl_node_t *node = &check->node;
    const char *fault           = torusctl_check_link_fault(&node->links[port]);
    torusctl_text_t expected    = torusctl_node_name(node,
                                                     torusctl_node_neighbor(node,
                                                                            port));
    char title[2 * IF_NAMESIZE];

    snprintf(title, sizeof(title), "%s %s", torus_port_name(port),
             node->record.membership.ports[port]);
    if (fault != NULL) {
        torusctl_check_fault(check, "%s: expected %s, but %s", title,
                             expected.text, fault);
    } else if (!torusctl_check_far_end(check, port, title, expected.text)) {
        return;
    } else if (!torusctl_routes_use(node->links[port].index)) {
        torusctl_check_fault(
                check,
                "%s: its routes went when it was down; run 'torusctl up' again",
                title);
    } else if (!torusctl_check_echo(check, port, TORUSCTL_ECHO_MIN_LENGTH)) {
        torusctl_check_fault(
                check,
                "%s: %s is there but answers no ping: a firewall drops it, the cable is in its wrong port, or it must run 'torusctl up' again",
                title, expected.text);
    } else {
        check->ports[port].works = true;
        torusctl_check_mtu(check, port, title, expected.text);
    }
}
