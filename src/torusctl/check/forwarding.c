/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * Finds out whether packets are forwarded by trying it, since no reading of
 * firewall rules could tell. A UDP packet is handed to a neighbour, with a
 * destination that it routes back through this node. If the packet comes in,
 * the neighbour forwards; if it goes out again, so does this node.
 */

#include "check.h"

#include "node/echo.h"
#include "node/wire.h"
#include "wait.h"

#include <topology/route.h>

#include <linux/filter.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <unistd.h>

#define TORUSCTL_CHECK_DISCARD_PORT 9


typedef struct {
    struct iphdr ip;
    struct udphdr udp;
} torusctl_check_packet_t;


/* An address that the neighbour on "port" reaches through this node and then a
 * working cable; 0 if there is none. */
static uint32_t torusctl_check_address_beyond(const torusctl_check_t *check,
                                              unsigned port)
{
    const torus_membership_t *membership = &check->node.record.membership;
    const torus_shape_t *shape           = &membership->shape;
    unsigned neighbor = torusctl_node_neighbor(&check->node, port);
    unsigned onward, dest, plane;

    torusctl_for_each_port(onward, membership) {
        dest = torusctl_node_neighbor(&check->node, onward);
        for (plane = 0; plane < (2 * shape->ndims); ++plane) {
            if (check->ports[onward].works && (dest != neighbor) &&
                (torus_route_port(shape, plane, neighbor, dest) ==
                 (port ^ 1)) &&
                (torus_route_port(shape, plane, membership->node, dest) ==
                 onward)) {
                return torus_membership_address(membership, dest, plane);
            }
        }
    }

    return 0;
}

/* Returns how many nodes were seen to forward the packet, up to "wanted". */
static unsigned torusctl_check_bounce(const torusctl_check_t *check, int fd,
                                      unsigned port, uint32_t dest,
                                      unsigned wanted)
{
    /* No node would forward a packet from an address of its own. */
    uint32_t source = torus_membership_vacant_address(
            &check->node.record.membership);
    torusctl_check_packet_t seen,
            sent = {.ip  = {.version  = IPVERSION,
                            .ihl      = sizeof(sent.ip) / 4,
                            .tot_len  = htons(sizeof(sent)),
                            .id       = getpid() + port,
                            .ttl      = IPDEFTTL,
                            .protocol = IPPROTO_UDP,
                            .saddr    = htonl(source),
                            .daddr    = htonl(dest)},
                    .udp = {.dest = htons(TORUSCTL_CHECK_DISCARD_PORT),
                            .len  = htons(sizeof(sent.udp))}};
    unsigned attempt, forwards = 0;
    struct sockaddr_ll from;
    uint64_t deadline;

    sent.ip.check = torusctl_checksum(&sent.ip, sizeof(sent.ip));
    for (attempt = 0; (attempt < TORUSCTL_CHECK_TRIES) && (forwards < wanted);
         ++attempt) {
        torusctl_wire_send(fd, &check->node.links[port],
                           check->ports[port].plate.address, ETH_P_IP, &sent,
                           sizeof(sent));
        deadline = torusctl_now_ms() + TORUSCTL_CHECK_WAIT_MS;
        while ((forwards < wanted) && torusctl_await(fd, deadline)) {
            if ((torusctl_wire_receive(fd, &seen, sizeof(seen), &from) ==
                 sizeof(seen)) &&
                (seen.ip.saddr == sent.ip.saddr) &&
                (seen.ip.id == sent.ip.id) &&
                ((seen.ip.ttl + forwards) < IPDEFTTL)) {
                forwards = IPDEFTTL - seen.ip.ttl;
            }
        }
    }

    return forwards;
}

/* Keeps a running job's packets from crowding ours out of the socket. */
static void torusctl_check_filter_source(int fd, uint32_t source)
{
    struct sock_filter code[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct iphdr, saddr)),
            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, source, 0, 1),
            BPF_STMT(BPF_RET | BPF_K, sizeof(torusctl_check_packet_t)),
            BPF_STMT(BPF_RET | BPF_K, 0)};
    struct sock_fprog program = {TORUSCTL_ARRAY_SIZE(code), code};

    setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program));
}

static void torusctl_check_blame_firewall(torusctl_check_t *check,
                                          unsigned node)
{
    torusctl_text_t network = torusctl_network_text(
            &check->node.record.membership);

    torusctl_check_fault(
            check,
            "%s does not forward: a firewall drops forwarded packets, as Docker's does. There, run\n"
            "         iptables -I FORWARD -s %s -d %s -j ACCEPT\n"
            "       or, if ip_forward was turned off since, 'torusctl up' again",
            torusctl_node_name(&check->node, node).text, network.text,
            network.text);
}

/* Returns false if this node is seen not to forward. */
static bool torusctl_check_transit(torusctl_check_t *check, int fd,
                                   unsigned port)
{
    const torus_membership_t *membership = &check->node.record.membership;
    unsigned neighbor = torusctl_node_neighbor(&check->node, port);
    uint32_t beyond   = torusctl_check_address_beyond(check, port);
    unsigned forwards;

    forwards = beyond ? torusctl_check_bounce(check, fd, port, beyond, 2)
                      : torusctl_check_bounce(
                                check, fd, port,
                                torusctl_check_address_via(membership, neighbor,
                                                           port ^ 1),
                                1);
    if (forwards == 0) {
        check->ports[port].ends_transit = true;
        if (!check->ports[port ^ 1].ends_transit ||
            (torusctl_node_neighbor(&check->node, port ^ 1) != neighbor)) {
            torusctl_check_blame_firewall(check, neighbor);
        }
    }

    return !beyond || (forwards != 1);
}

void torusctl_check_forwarding(torusctl_check_t *check)
{
    const torus_membership_t *membership = &check->node.record.membership;
    bool forwards                        = true;
    unsigned port;
    int fd;

    if (torus_shape_nodes(&membership->shape) == 2) {
        return; /* Neither of a pair is on the way to anywhere */
    }

    /* Only a socket for all protocols sees packets leave. */
    fd = torusctl_wire_open(ETH_P_ALL);
    if (fd < 0) {
        torusctl_check_fault(check, "forwarding could not be tested");
        return;
    }

    torusctl_check_filter_source(fd,
                                 torus_membership_vacant_address(membership));
    torusctl_for_each_port(port, membership) {
        if (check->ports[port].works) {
            forwards &= torusctl_check_transit(check, fd, port);
        }
    }

    close(fd);
    if (!forwards) {
        torusctl_check_blame_firewall(check, membership->node);
    }
}
