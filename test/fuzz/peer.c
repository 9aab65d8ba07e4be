/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "peer.h"

#include <nic/udp/udp.h>
#include <topology/route.h>

#include <sys/eventfd.h>
#include <unistd.h>

#define FUZZ_PEER_TOKEN 0x7065657270656572
#define FUZZ_PEER_NODE  4
#define FUZZ_SLOT       7
#define FUZZ_MAX_EVENTS 16

#define FUZZ_ABILITIES \
    (TORUS_NIC_WAKEUP | TORUS_NIC_GATHER | TORUS_NIC_REFUSALS)


static const torus_shape_t fuzz_shape = {2, {3, 3, 1}, {true, true}};

static struct {
    torus_nic_t nic;
    uint64_t rank_token;
    int send_error;
    torus_nic_event_t queued[FUZZ_MAX_EVENTS];
    torus_nic_event_t polled[FUZZ_MAX_EVENTS];
    unsigned queued_count;
    unsigned polled_count;

    /* The stream to the rank */
    uint64_t offset;
    uint32_t numbers[TORUS_NIC_MAX_PATHS];

    /* And from it */
    torus_wire_header_t heard;
    uint64_t consumed;
    torus_wire_ack_t runs[TORUS_NIC_MAX_PATHS];
} fuzz_peer;


static void fuzz_peer_free_polled(void)
{
    while (fuzz_peer.polled_count > 0) {
        free(fuzz_peer.polled[--fuzz_peer.polled_count].data);
    }
}

static unsigned fuzz_nic_poll(torus_nic_t *nic, torus_nic_event_t *events,
                              unsigned max, uint64_t now)
{
    unsigned count = ucs_min(max, fuzz_peer.queued_count);

    fuzz_peer_free_polled();
    memcpy(events, fuzz_peer.queued, count * sizeof(*events));
    memcpy(fuzz_peer.polled, events, count * sizeof(*events));
    fuzz_peer.polled_count = count;
    fuzz_peer.queued_count -= count;
    memmove(fuzz_peer.queued, fuzz_peer.queued + count,
            fuzz_peer.queued_count * sizeof(*events));
    return count;
}

static void fuzz_nic_close(torus_nic_t *nic)
{
    torus_nic_event_t events[FUZZ_MAX_EVENTS];

    fuzz_nic_poll(nic, events, FUZZ_MAX_EVENTS, 0);
    fuzz_peer_free_polled();
    close(nic->attr.fd);
}

static unsigned fuzz_nic_paths(torus_nic_t *nic, unsigned node,
                               torus_nic_path_t paths[TORUS_NIC_MAX_PATHS])
{
    return torus_route_paths(&fuzz_shape, nic->attr.addr.node, node, paths);
}

static void fuzz_peer_hear(const char *packet, size_t length)
{
    const torus_wire_header_t *header = (const void *)packet;
    torus_wire_ack_t *run;

    if ((length < sizeof(*header)) || (header->token != FUZZ_PEER_TOKEN)) {
        return;
    }

    fuzz_peer.heard = *header;
    run             = &fuzz_peer.runs[header->plane];
    run->plane      = header->plane;
    if (header->type == TORUS_PACKET_SIZE) {
        run->size = length;
    } else if (header->type <= TORUS_PACKET_PROBE) {
        run->first   = run->has_run ? run->first : header->number;
        run->last    = header->number;
        run->has_run = 1;
    }

    if (header->type == TORUS_PACKET_DATA) {
        fuzz_peer.consumed = ucs_max(fuzz_peer.consumed,
                                     header->offset + header->length);
    }
}

static int fuzz_nic_send(torus_nic_t *nic, const torus_nic_burst_t *burst,
                         uint64_t now)
{
    static char bytes[FUZZ_MAX_PACKET];
    size_t length = 0;

    fuzz_require((burst->length <= nic->attr.max_burst) &&
                         (burst->packet_size <= nic->attr.max_packet) &&
                         (burst->plane < TORUS_NIC_MAX_PATHS) &&
                         (burst->dest.node < torus_shape_nodes(&fuzz_shape)),
                 "a burst is within the NIC's limits");
    for (unsigned i = 0; i < burst->iovcnt; ++i) {
        memcpy(bytes + length, burst->iov[i].iov_base, burst->iov[i].iov_len);
        length += burst->iov[i].iov_len;
    }

    fuzz_require(length == burst->length, "a burst is as long as it says");
    for (size_t at = 0; (at < length) && (fuzz_peer.send_error == 0);
         at += burst->packet_size) {
        fuzz_peer_hear(bytes + at, ucs_min(length - at, burst->packet_size));
    }

    return fuzz_peer.send_error;
}

static uint64_t fuzz_nic_arm(torus_nic_t *nic, uint64_t now)
{
    return (fuzz_peer.queued_count > 0) ? now : TORUS_NIC_NEVER;
}

static int fuzz_driver_attach(torus_nic_fabric_t *fabric, const char *options)
{
    memcpy(fabric->side, fuzz_shape.side, fuzz_shape.ndims * sizeof(unsigned));
    return 0;
}

static int fuzz_driver_open(const torus_nic_fabric_t *fabric, unsigned node,
                            torus_nic_t **nic_p)
{
    static const torus_nic_ops_t ops = {.close = fuzz_nic_close,
                                        .paths = fuzz_nic_paths,
                                        .send  = fuzz_nic_send,
                                        .poll  = fuzz_nic_poll,
                                        .arm   = fuzz_nic_arm};

    fuzz_peer.nic.ops  = &ops;
    fuzz_peer.nic.attr = (torus_nic_attr_t){
            .abilities         = fuzz_peer.nic.attr.abilities | FUZZ_ABILITIES,
            .addr              = {node, FUZZ_SLOT},
            .safe_packet       = 1252,
            .max_packet        = FUZZ_MAX_PACKET,
            .max_burst         = FUZZ_MAX_PACKET,
            .max_burst_packets = 64,
            .bandwidth         = 1e9,
            .fd                = eventfd(0, EFD_CLOEXEC)};
    *nic_p = &fuzz_peer.nic;
    return 0;
}

const torus_nic_driver_t torus_udp_driver = {.version = TORUS_NIC_VERSION,
                                             .attach  = fuzz_driver_attach,
                                             .open    = fuzz_driver_open};

const fuzz_rank_t *fuzz_peer_open(fuzz_input_t *input)
{
    const fuzz_rank_t *rank;
    fuzz_address_t address;

    memset(&fuzz_peer, 0, sizeof(fuzz_peer));
    fuzz_peer.nic.attr.abilities = (fuzz_byte(input) ^ TORUS_NIC_MULTIPATH) &
                                   (TORUS_NIC_RELIABLE | TORUS_NIC_ORDERED |
                                    TORUS_NIC_MULTIPATH);

    rank                 = fuzz_rank_open("udp");
    fuzz_peer.rank_token = rank->address.iface.token;
    address              = rank->address;
    address.iface.token  = FUZZ_PEER_TOKEN;
    address.iface.place  = (FUZZ_PEER_NODE << 16) | FUZZ_SLOT;
    fuzz_rank_connect(&address);
    fuzz_rank_use_key(&(uct_torus_packed_rkey_t){
            .extent = {0, UINT64_MAX, UCT_MD_MEM_ACCESS_ALL}, .fd = -1});
    return rank;
}

char *fuzz_peer_packet(fuzz_packet_t *packet, torus_packet_type_t type,
                       unsigned plane, size_t length)
{
    torus_wire_ack_t *acks = (torus_wire_ack_t *)packet->body;

    packet->header = (torus_wire_header_t){.token    = fuzz_peer.rank_token,
                                           .source   = FUZZ_PEER_TOKEN,
                                           .offset   = fuzz_peer.offset,
                                           .consumed = fuzz_peer.consumed,
                                           .number   = fuzz_peer.numbers[plane],
                                           .source_node = FUZZ_PEER_NODE,
                                           .source_slot = FUZZ_SLOT,
                                           .window      = 8192,
                                           .length      = length,
                                           .type        = type,
                                           .version     = TORUS_WIRE_VERSION,
                                           .plane       = plane,
                                           .ack_plane   = TORUS_WIRE_ANY_PLANE};
    fuzz_peer.numbers[plane] += (type <= TORUS_PACKET_PROBE);
    fuzz_peer.offset += (type == TORUS_PACKET_DATA) ? length : 0;
    for (unsigned i = 0; i < TORUS_NIC_MAX_PATHS; ++i) {
        if (fuzz_peer.runs[i].has_run || (fuzz_peer.runs[i].size > 0)) {
            acks[packet->header.ack_count++] = fuzz_peer.runs[i];
        }
    }

    return (char *)&acks[packet->header.ack_count];
}

torus_wire_header_t fuzz_peer_heard(void)
{
    return fuzz_peer.heard;
}

void fuzz_peer_fail_sends(int error)
{
    fuzz_peer.send_error = error;
}

void fuzz_peer_raise(torus_nic_event_type_t type, const void *data,
                     size_t length, size_t packet_size)
{
    /* Of the exact size, so that reading past the end shows */
    if (fuzz_peer.queued_count < FUZZ_MAX_EVENTS) {
        fuzz_peer.queued[fuzz_peer.queued_count++] =
                (torus_nic_event_t){type, memcpy(malloc(length), data, length),
                                    length, packet_size};
    }
}
