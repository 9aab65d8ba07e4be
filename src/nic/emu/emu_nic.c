/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* What a NIC does alike on the real clock and on a virtual one. */

#include "emu_internal.h"

#include <topology/route.h>

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

/* As UDP's segmentation offload allows. */
#define TORUS_EMU_MAX_BURST         65507
#define TORUS_EMU_MAX_BURST_PACKETS 64

/* The order of what two copies through shared memory cost: bytes a second,
 * seconds to a neighbour, and seconds of CPU for a packet. */
#define TORUS_EMU_BANDWIDTH 4e9
#define TORUS_EMU_LATENCY   1e-6
#define TORUS_EMU_OVERHEAD  2e-7


static unsigned torus_emu_abilities(torus_emu_header_t *header)
{
    unsigned abilities = TORUS_NIC_WAKEUP | TORUS_NIC_GATHER |
                         TORUS_NIC_REFUSALS;

    if (header->hardware.lossless) {
        abilities |= TORUS_NIC_RELIABLE;
        abilities |= (TORUS_EMU_LOAD(header->rules.reordering) > 0)
                             ? 0
                             : TORUS_NIC_ORDERED;
    }

    return abilities | (header->hardware.one_route ? 0 : TORUS_NIC_MULTIPATH);
}

static torus_nic_attr_t torus_emu_nic_attr(const torus_emu_t *emu,
                                           unsigned node)
{
    torus_emu_rules_t *rules = &emu->header->rules;
    double byte_time         = TORUS_EMU_LOAD(rules->byte_time) / TORUS_SEC;
    double latency        = (double)TORUS_EMU_LOAD(rules->latency) / TORUS_SEC;
    torus_nic_attr_t attr = {.abilities   = torus_emu_abilities(emu->header),
                             .addr.node   = node,
                             .safe_packet = TORUS_EMU_SAFE_PACKET,
                             .max_packet  = TORUS_EMU_MAX_PACKET,
                             .max_burst   = TORUS_EMU_MAX_BURST,
                             .max_burst_packets = TORUS_EMU_MAX_BURST_PACKETS,
                             .bandwidth         = TORUS_EMU_BANDWIDTH,
                             .latency           = TORUS_EMU_LATENCY + latency,
                             .overhead          = TORUS_EMU_OVERHEAD,
                             .fd                = -1};
    unsigned cables       = 0;
    unsigned port;

    for (port = 0; port < TORUS_MAX_PORTS; ++port) {
        cables += (torus_emu_link_find(emu, node, port) != NULL);
    }

    if (emu->header->hardware.small_packets) {
        attr.safe_packet = TORUS_EMU_SMALL_PACKET;
        attr.max_packet  = TORUS_EMU_SMALL_PACKET;
        attr.max_burst   = (size_t)TORUS_EMU_SMALL_PACKET *
                         TORUS_EMU_MAX_BURST_PACKETS;
    }

    if (byte_time > 0) {
        attr.bandwidth = MIN(attr.bandwidth, cables / byte_time);
    }

    return attr;
}

int torus_emu_nic_open(torus_emu_t *emu, unsigned node, torus_nic_t **nic_p)
{
    torus_emu_nic_t *nic;
    int ret;

    if (node >= torus_shape_nodes(&emu->shape)) {
        return -EINVAL;
    }

    nic = calloc(1, sizeof(*nic));
    if (nic == NULL) {
        return -ENOMEM;
    }

    nic->emu        = emu;
    nic->super.attr = torus_emu_nic_attr(emu, node);
    ret             = (emu->arrival_cb != NULL) ? torus_emu_simulated_open(nic)
                                                : torus_emu_live_open(nic);
    if (ret != 0) {
        free(nic);
        return ret;
    }

    *nic_p = &nic->super;
    return 0;
}

static void torus_emu_nic_free_lent(torus_emu_nic_t *nic)
{
    torus_emu_parcel_t *parcel;

    while ((parcel = nic->lent) != NULL) {
        nic->lent = parcel->next;
        free(parcel);
    }
}

void torus_emu_nic_destroy(torus_emu_nic_t *nic)
{
    torus_emu_nic_free_lent(nic);
    torus_emu_queue_cleanup(&nic->held);
    free(nic);
}

unsigned torus_emu_nic_paths(torus_nic_t *nic, unsigned node,
                             torus_nic_path_t paths[TORUS_NIC_MAX_PATHS])
{
    const torus_shape_t *shape = &((torus_emu_nic_t *)nic)->emu->shape;
    unsigned count;

    if (node >= torus_shape_nodes(shape)) {
        return 0;
    }

    count = torus_route_paths(shape, nic->attr.addr.node, node, paths);
    return (nic->attr.abilities & TORUS_NIC_MULTIPATH) ? count : 1;
}

void torus_emu_nic_node_name(torus_nic_t *nic, unsigned node, char *name,
                             size_t max)
{
    const torus_shape_t *shape = &((torus_emu_nic_t *)nic)->emu->shape;
    char text[TORUS_SHAPE_TEXT_MAX];

    snprintf(name, max, "(%s)", torus_shape_format_node(shape, node, text));
}

static int torus_emu_burst_check(const torus_emu_nic_t *nic,
                                 const torus_nic_burst_t *burst)
{
    const torus_emu_t *emu = nic->emu;

    if ((burst->dest.node >= torus_shape_nodes(&emu->shape)) ||
        (burst->plane >= (2 * emu->shape.ndims))) {
        return -ENETUNREACH;
    }

    if (MIN(burst->packet_size, burst->length) > nic->super.attr.max_packet) {
        return -EMSGSIZE;
    }

    if ((burst->length == 0) || (burst->length > TORUS_EMU_MAX_BURST) ||
        (burst->packet_size <
         howmany(burst->length, TORUS_EMU_MAX_BURST_PACKETS))) {
        return -EINVAL;
    }

    return 0;
}

int torus_emu_nic_send(torus_emu_nic_t *nic, const torus_nic_burst_t *burst,
                       uint64_t now, torus_emu_launch_func_t launch)
{
    size_t packet_size          = MIN(burst->packet_size, burst->length);
    torus_emu_payload_t payload = {burst->iov, 0};
    torus_emu_parcel_t header   = {.length      = burst->length,
                                   .packet_size = packet_size,
                                   .source      = nic->super.attr.addr,
                                   .dest        = burst->dest,
                                   .at          = nic->super.attr.addr.node,
                                   .plane       = burst->plane,
                                   .type        = TORUS_NIC_EVENT_PACKETS};
    int ret                     = torus_emu_burst_check(nic, burst);

    if (ret != 0) {
        return ret;
    }

    /* A burst travels whole, so that all of it is taken or none */
    if (nic->emu->header->hardware.lossless) {
        ret = torus_emu_route_admit(nic->emu, header, now);
        return ((ret != 0) || launch(nic, header, payload, now)) ? ret
                                                                 : -EAGAIN;
    }

    if (torus_emu_route_is_unplugged(nic->emu, &header)) {
        return -ENETDOWN;
    }

    if ((burst->length == packet_size) ||
        torus_emu_route_is_uniform(nic->emu, header)) {
        launch(nic, header, payload, now);
        return 0;
    }

    for (; payload.offset < burst->length; payload.offset += packet_size) {
        header.length      = MIN(packet_size, burst->length - payload.offset);
        header.packet_size = header.length;
        launch(nic, header, payload, now);
    }

    return 0;
}

bool torus_emu_nic_is_full(const torus_emu_nic_t *nic)
{
    return nic->held.bytes >= TORUS_EMU_INBOX_SIZE;
}

void torus_emu_nic_hold(torus_emu_nic_t *nic, torus_emu_parcel_t *parcel)
{
    if (nic->emu->header->hardware.lossless || !torus_emu_nic_is_full(nic)) {
        torus_emu_queue_push(&nic->held, parcel);
    } else {
        free(parcel);
    }
}

unsigned torus_emu_nic_poll_held(torus_emu_nic_t *nic,
                                 torus_nic_event_t *events, unsigned max,
                                 uint64_t now)
{
    torus_emu_parcel_t *parcel;
    unsigned count = 0;

    torus_emu_nic_free_lent(nic);
    while ((count < max) &&
           ((parcel = torus_emu_queue_pop(&nic->held, now)) != NULL)) {
        parcel->next    = nic->lent;
        nic->lent       = parcel;
        events[count++] = torus_emu_parcel_event(parcel);
    }

    return count;
}
