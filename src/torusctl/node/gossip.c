/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "gossip.h"

#include "wire.h"

#include <endian.h>
#include <stdlib.h>
#include <unistd.h>

/* A frame of them fits the least MTU. */
#define TORUSCTL_GOSSIP_REPORTS 128


/* On the wire, big-endian. A short frame is padded with zeros, which read as
 * reports that are no news. */
typedef struct {
    uint32_t version;
    uint16_t node;
    uint8_t dead;
    uint8_t reserved;
} torusctl_gossip_report_t;

typedef struct {
    uint64_t fabric_id;
    torusctl_gossip_report_t reports[TORUSCTL_GOSSIP_REPORTS];
} torusctl_gossip_frame_t;

_Static_assert(sizeof(torusctl_gossip_frame_t) == 1032,
               "the frame has no gaps");


static unsigned torusctl_gossip_nodes(const torusctl_gossip_t *gossip)
{
    return torus_shape_nodes(&gossip->node->record.membership.shape);
}

int torusctl_gossip_init(torusctl_gossip_t *gossip, const torusctl_node_t *node)
{
    gossip->node = node;
    gossip->fd   = torusctl_wire_open(ETH_P_802_EX1);
    if (gossip->fd < 0) {
        return TORUSCTL_EXIT_FAILED;
    }

    gossip->dead     = torusctl_alloc(torusctl_gossip_nodes(gossip),
                                      sizeof(*gossip->dead));
    gossip->versions = torusctl_alloc(torusctl_gossip_nodes(gossip),
                                      sizeof(*gossip->versions));
    return TORUSCTL_EXIT_OK;
}

void torusctl_gossip_cleanup(torusctl_gossip_t *gossip)
{
    free(gossip->versions);
    free(gossip->dead);
    close(gossip->fd);
}

bool torusctl_gossip_report(torusctl_gossip_t *gossip, uint8_t dead)
{
    unsigned self = gossip->node->record.membership.node;

    if (gossip->dead[self] == dead) {
        return false;
    }

    gossip->dead[self] = dead;
    ++gossip->versions[self];
    return true;
}

static bool torusctl_gossip_merge(torusctl_gossip_t *gossip,
                                  const torusctl_gossip_report_t *report)
{
    uint32_t version = be32toh(report->version);
    unsigned node    = be16toh(report->node);

    if ((node >= torusctl_gossip_nodes(gossip)) ||
        (version < gossip->versions[node])) {
        return false;
    }

    if (node == gossip->node->record.membership.node) {
        /* An earlier watcher here may have said it: outbid what is wrong. */
        gossip->versions[node] = version + (report->dead != gossip->dead[node]);
        return report->dead != gossip->dead[node];
    }

    if (version == gossip->versions[node]) {
        return false;
    }

    gossip->versions[node] = version;
    gossip->dead[node]     = report->dead;
    return true;
}

static bool torusctl_gossip_is_port(const torusctl_gossip_t *gossip, int index)
{
    unsigned port;

    for (port = 0; port < TORUS_MAX_PORTS; ++port) {
        if (gossip->node->links[port].index == index) {
            return true;
        }
    }

    return false;
}

bool torusctl_gossip_receive(torusctl_gossip_t *gossip)
{
    uint64_t fabric_id = htobe64(gossip->node->record.membership.fabric_id);
    torusctl_gossip_frame_t frame;
    struct sockaddr_ll from;
    bool news = false;
    ssize_t length;
    size_t count;

    while ((length = torusctl_wire_receive(gossip->fd, &frame, sizeof(frame),
                                           &from)) >= 0) {
        if (((size_t)length < sizeof(fabric_id)) ||
            (frame.fabric_id != fabric_id) ||
            !torusctl_gossip_is_port(gossip, from.sll_ifindex)) {
            continue;
        }

        count = (length - sizeof(fabric_id)) / sizeof(*frame.reports);
        while (count-- > 0) {
            news |= torusctl_gossip_merge(gossip, &frame.reports[count]);
        }
    }

    return news;
}

static void torusctl_gossip_send_frame(const torusctl_gossip_t *gossip,
                                       const torusctl_gossip_frame_t *frame,
                                       unsigned count)
{
    size_t length = sizeof(frame->fabric_id) +
                    (count * sizeof(*frame->reports));
    unsigned port;

    torusctl_for_each_port(port, &gossip->node->record.membership) {
        torusctl_wire_send(gossip->fd, &gossip->node->links[port], NULL,
                           ETH_P_802_EX1, frame, length);
    }
}

void torusctl_gossip_send(const torusctl_gossip_t *gossip)
{
    torusctl_gossip_frame_t frame = {
            .fabric_id = htobe64(gossip->node->record.membership.fabric_id)};
    unsigned nodes = torusctl_gossip_nodes(gossip);
    unsigned count = 0;
    unsigned node;

    for (node = 0; node < nodes; ++node) {
        if (gossip->versions[node] != 0) {
            frame.reports[count++] = (torusctl_gossip_report_t){
                    .version = htobe32(gossip->versions[node]),
                    .node    = htobe16(node),
                    .dead    = gossip->dead[node]};
        }

        if ((count == TORUSCTL_GOSSIP_REPORTS) ||
            ((count > 0) && (node == (nodes - 1)))) {
            torusctl_gossip_send_frame(gossip, &frame, count);
            count = 0;
        }
    }
}
