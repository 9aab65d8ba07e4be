/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_BURST_H_
#define TORUS_BURST_H_

/* Packets of one stream, gathered for one call of the NIC. */

#include "internal.h"

/* What Linux can segment in one call. */
#define TORUS_BURST_MAX_PACKETS 64

/* A header and a payload for each packet, and as many again for the seams
 * between chunks. */
#define TORUS_BURST_MAX_IOV (4 * TORUS_BURST_MAX_PACKETS)

static_assert(TORUS_BURST_MAX_IOV <= TORUS_NIC_MAX_IOV, "drivers count on it");


typedef struct {
    torus_nic_burst_t super;
    size_t payload;
    size_t lead;
    unsigned packets;
    torus_wire_header_t headers[TORUS_BURST_MAX_PACKETS];
    torus_wire_ack_t acks[TORUS_NIC_MAX_PATHS];
    struct iovec iov[TORUS_BURST_MAX_IOV];
} torus_burst_t;


/* Writes the first header, and returns how many packets the burst may have. */
static inline size_t torus_burst_start(torus_conn_t *conn,
                                       const torus_path_t *path,
                                       torus_burst_t *burst, uint64_t offset)
{
    const torus_nic_attr_t *attr = &conn->proto->nic->attr;
    size_t packets               = attr->max_burst / path->packet_size;

    burst->super   = (torus_nic_burst_t){.dest        = conn->addr,
                                         .plane       = path->route.plane,
                                         .iov         = burst->iov,
                                         .packet_size = path->packet_size};
    burst->payload = 0;
    burst->packets = 0;

    torus_packet_header(conn, path, TORUS_PACKET_DATA, burst->headers);
    burst->headers->offset = offset;

    packets = ucs_min(packets, attr->max_burst_packets);
    return ucs_min(packets, TORUS_BURST_MAX_PACKETS);
}

static inline void torus_burst_add(torus_burst_t *burst, void *data,
                                   size_t length)
{
    burst->iov[burst->super.iovcnt++] = (struct iovec){data, length};
    burst->super.length += length;
}

/* Adds the next bytes of the stream; returns how many there were pieces for. */
static inline size_t
torus_burst_add_payload(torus_conn_t *conn, torus_burst_t *burst, size_t length)
{
    uint64_t offset = burst->headers->offset + burst->payload;
    size_t added    = 0;
    struct iovec piece;

    while ((added < length) && (burst->super.iovcnt < TORUS_BURST_MAX_IOV)) {
        piece = torus_outbox_read(&conn->tx.outbox, offset + added,
                                  length - added);
        torus_burst_add(burst, piece.iov_base, piece.iov_len);
        added += piece.iov_len;
    }

    burst->payload += added;
    return added;
}

/* Whether there are pieces left for another header and some payload. */
static inline bool torus_burst_has_room(const torus_burst_t *burst)
{
    return (burst->super.iovcnt + 2) <= TORUS_BURST_MAX_IOV;
}

#endif
