/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "internal.h"

#include <errno.h>

/* Beyond this much stored for all peers, no window grows past the assured. */
#define TORUS_INBOX_BUDGET_BLOCKS (32 * UCS_MBYTE / TORUS_BLOCK_SIZE)


void torus_packet_header(torus_conn_t *conn, const torus_path_t *path,
                         torus_packet_type_t type, torus_wire_header_t *header)
{
    const torus_proto_t *proto = conn->proto;
    size_t window              = TORUS_INBOX_WINDOW;

    if (proto->paused || (proto->inbox_blocks > TORUS_INBOX_BUDGET_BLOCKS)) {
        window = TORUS_WINDOW_ASSURED;
    }

    conn->rx.limit = ucs_max(conn->rx.limit, conn->rx.consumed + window);

    *header = (torus_wire_header_t){.token       = conn->token,
                                    .source      = proto->token,
                                    .consumed    = conn->rx.consumed,
                                    .source_node = proto->nic->attr.addr.node,
                                    .source_slot = proto->nic->attr.addr.slot,
                                    .window  = window / TORUS_WIRE_WINDOW_UNIT,
                                    .type    = type,
                                    .version = TORUS_WIRE_VERSION,
                                    .plane   = path->route.plane,
                                    .ack_plane = conn->tx.ack_plane};
}

unsigned torus_packet_acks(const torus_conn_t *conn, torus_wire_ack_t *acks,
                           uint64_t now)
{
    unsigned plane, count = 0;
    const torus_run_t *run;
    uint32_t delay;

    for (plane = 0; (conn->rx.news >> plane) != 0; ++plane) {
        if (conn->rx.news & UCS_BIT(plane)) {
            run           = &conn->rx.runs[plane];
            delay         = (uint32_t)(now / TORUS_USEC) - run->arrival;
            acks[count++] = (torus_wire_ack_t){.first   = run->first,
                                               .last    = run->last,
                                               .delay   = ucs_min(delay,
                                                                  UINT16_MAX),
                                               .size    = run->size,
                                               .plane   = plane,
                                               .has_run = run->has_run,
                                               .arrival = run->arrival /
                                                          TORUS_WIRE_TICK_USEC};
        }
    }

    return count;
}

void torus_packet_acks_sent(torus_conn_t *conn)
{
    unsigned plane;

    for (plane = 0; (conn->rx.news >> plane) != 0; ++plane) {
        conn->rx.runs[plane].size = 0;
    }

    conn->rx.news           = 0;
    conn->rx.ack_due        = TORUS_NEVER;
    conn->rx.ack_everywhere = false;
}

int torus_packet_send_burst(torus_proto_t *proto,
                            const torus_nic_burst_t *burst, uint64_t now)
{
    int error = proto->nic->ops->send(proto->nic, burst, now);

    if (error == 0) {
        proto->counters.tx_packets += ucs_div_round_up(burst->length,
                                                       burst->packet_size);
    }

    return error;
}

/* A failure is as good as a loss, which the peer's or our timers repair. */
static int torus_packet_send(torus_proto_t *proto, torus_nic_addr_t dest,
                             torus_wire_header_t *header, void *body,
                             size_t length, uint64_t now)
{
    struct iovec iov[]      = {{header, sizeof(*header)}, {body, length}};
    torus_nic_burst_t burst = {.dest        = dest,
                               .plane       = header->plane,
                               .iov         = iov,
                               .iovcnt      = (length > 0) ? 2 : 1,
                               .length      = sizeof(*header) + length,
                               .packet_size = sizeof(*header) + length};

    return torus_packet_send_burst(proto, &burst, now);
}

void torus_packet_send_control(torus_conn_t *conn, torus_path_t *path,
                               torus_packet_type_t type, size_t size,
                               uint64_t now)
{
    static char padding[UINT16_MAX];
    torus_nic_addr_t dest = conn->addr;
    torus_wire_header_t header;

    torus_packet_header(conn, path, type, &header);
    if (type == TORUS_PACKET_PROBE) {
        header.number = path->next_number++;
        if (path->strikes >= TORUS_STRIKES_SUSPECT) {
            /* It may be the answers that are lost */
            header.flags = TORUS_PACKET_FLAG_ACK_EVERYWHERE;
        }
    } else if (type == TORUS_PACKET_KNOCK) {
        dest.slot = TORUS_NIC_VACANT_SLOT;
    }

    header.offset = conn->proto->lossless ? conn->tx.next : 0;
    header.length = (size > 0) ? (size - sizeof(header)) : 0;
    torus_packet_send(conn->proto, dest, &header, padding, header.length, now);
}

static const torus_path_t *torus_packet_ack_path(const torus_conn_t *conn)
{
    const torus_path_t *path;

    torus_conn_for_each_path(path, conn) {
        if (path->route.plane == conn->rx.ack_plane) {
            return path;
        }
    }

    return conn->paths;
}

void torus_packet_send_acks(torus_conn_t *conn, uint64_t now)
{
    const torus_path_t *asked = torus_packet_ack_path(conn);
    torus_wire_ack_t acks[TORUS_NIC_MAX_PATHS];
    unsigned count = torus_packet_acks(conn, acks, now);
    torus_wire_header_t header;
    const torus_path_t *path;
    int error = 0;

    torus_conn_for_each_path(path, conn) {
        if ((path == asked) || conn->rx.ack_everywhere) {
            torus_packet_header(conn, path, TORUS_PACKET_ACK, &header);
            header.ack_count = count;
            error = torus_packet_send(conn->proto, conn->addr, &header, acks,
                                      count * sizeof(*acks), now);
        }
    }

    /* A lossless NIC is full in the ordinary course of things */
    if ((error == -EAGAIN) && conn->proto->lossless) {
        conn->rx.ack_due = TORUS_NEVER;
        torus_conn_ack_by(conn, now + TORUS_ACK_DELAY);
    } else {
        torus_packet_acks_sent(conn);
    }
}

void torus_packet_send_closed(torus_proto_t *proto,
                              const torus_wire_header_t *cause, uint64_t now)
{
    torus_nic_addr_t dest      = {cause->source_node, cause->source_slot};
    torus_wire_header_t header = {.token   = cause->source,
                                  .source  = cause->token,
                                  .type    = TORUS_PACKET_CLOSED,
                                  .version = TORUS_WIRE_VERSION};
    torus_nic_path_t routes[TORUS_NIC_MAX_PATHS];
    unsigned i, count;

    count = proto->nic->ops->paths(proto->nic, dest.node, routes);
    for (i = 0; i < count; ++i) {
        header.plane = routes[i].plane;
        torus_packet_send(proto, dest, &header, NULL, 0, now);
    }
}
