/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * DATA on a reliable NIC. It has no number and is never sent again, so there
 * are no flights, acknowledged runs, congestion windows or search for a size:
 * the NIC's -EAGAIN holds a sender back, and "consumed" releases its bytes. On
 * an ordered NIC, only the first packet of a burst has a whole header.
 */

#include "burst.h"

#include <string.h>

/* Delivered bytes that are reported at once: one short packet in over a hundred
 * of the smallest, and long before the sender's outbox fills. */
#define TORUS_LOSSLESS_REPORT_SPACING (32 * UCS_KBYTE)


static bool torus_lossless_has(const torus_proto_t *proto, unsigned ability)
{
    return proto->nic->attr.abilities & ability;
}

/* Turns the sender's token into a sequel's tag, and back. The tag means nothing
 * to the next interface in the receiver's slot. */
static uint64_t torus_lossless_tag(uint64_t receiver, uint64_t sender)
{
    return (receiver * TORUS_WIRE_TAG_FACTOR) ^ sender;
}

/* Adds the next packet's header, and returns the room for its payload. */
static size_t torus_lossless_add_header(torus_conn_t *conn,
                                        torus_burst_t *burst,
                                        torus_wire_sequel_t *sequels)
{
    torus_wire_header_t *header = &burst->headers[burst->packets];
    torus_wire_sequel_t *sequel = &sequels[burst->packets];
    uint64_t offset             = burst->headers->offset + burst->payload;

    if ((burst->packets++ > 0) &&
        torus_lossless_has(conn->proto, TORUS_NIC_ORDERED)) {
        sequel->tag    = torus_lossless_tag(conn->token, conn->proto->token);
        sequel->offset = offset;
        torus_burst_add(burst, sequel, sizeof(*sequel));
        return burst->super.packet_size - sizeof(*sequel);
    }

    *header        = *burst->headers;
    header->offset = offset;
    torus_burst_add(burst, header, sizeof(*header));
    return burst->super.packet_size - sizeof(*header);
}

ssize_t torus_lossless_send(torus_conn_t *conn, torus_path_t *path,
                            size_t length, uint64_t now)
{
    torus_wire_sequel_t sequels[TORUS_BURST_MAX_PACKETS];
    size_t packets, room, added;
    torus_burst_t burst;
    int error;

    packets = torus_burst_start(conn, path, &burst, conn->tx.next);
    do {
        room  = torus_lossless_add_header(conn, &burst, sequels);
        added = torus_burst_add_payload(conn, &burst,
                                        ucs_min(room, length - burst.payload));
        burst.headers[burst.packets - 1].length = added;
    } while ((added == room) && (burst.payload < length) &&
             (burst.packets < packets) && torus_burst_has_room(&burst));

    error = torus_packet_send_burst(conn->proto, &burst.super, now);
    if (error != 0) {
        return error;
    }

    /* The header has said all there is to say, unless a probe waits */
    if (conn->rx.news == 0) {
        torus_packet_acks_sent(conn);
    }

    torus_path_start_clock(conn, path, now);
    path->sent_up_to = conn->tx.next + burst.payload;
    return (ssize_t)burst.payload;
}

bool torus_lossless_audit(torus_conn_t *conn, uint64_t offset)
{
    /* Where packets can overtake, a gap proves nothing */
    if ((offset != conn->rx.received) &&
        torus_lossless_has(conn->proto, TORUS_NIC_ORDERED) &&
        !torus_lossless_has(conn->proto, TORUS_NIC_MULTIPATH)) {
        torus_conn_abort(conn);
        return false;
    }

    return true;
}

void torus_lossless_receive(torus_conn_t *conn, uint64_t offset, void *data,
                            size_t length, uint64_t now)
{
    uint64_t unreported;

    if ((length == 0) || !torus_lossless_audit(conn, offset)) {
        return;
    }

    conn->rx.received += length;
    if (ucs_likely((offset == conn->rx.consumed) && !conn->proto->paused)) {
        torus_conn_deliver(conn, data, length);
    } else if ((offset < conn->rx.consumed) || (offset > conn->rx.limit) ||
               (length > (conn->rx.limit - offset)) ||
               !torus_conn_store(conn, offset, data, length)) {
        torus_conn_abort(conn);
        return;
    }

    torus_conn_drain(conn, false);

    /* The latest header put the limit a whole window ahead */
    unreported = conn->rx.consumed + TORUS_INBOX_WINDOW - conn->rx.limit;
    torus_conn_ack_by(conn, (unreported >= TORUS_LOSSLESS_REPORT_SPACING)
                                    ? 0
                                    : (now + TORUS_ACK_DELAY));
}

size_t torus_lossless_receive_sequels(torus_proto_t *proto, char *packets,
                                      size_t length, size_t packet_size,
                                      uint64_t now)
{
    torus_wire_sequel_t *sequel = (void *)packets;
    size_t taken = 0, joined = 0, part;
    torus_wire_sequel_t first;
    torus_conn_t *conn;

    if ((length <= sizeof(first)) || (sequel->tag == proto->token)) {
        return 0;
    }

    first = *sequel;
    conn  = proto->callbacks->lookup(proto,
                                     torus_lossless_tag(proto->token, first.tag),
                                     NULL);
    if ((conn == NULL) || !torus_list_is_linked(&conn->open)) {
        return 0;
    }

    /* Closing the payloads up costs less than delivering each of them */
    while (((part = ucs_min(length - taken, packet_size)) > sizeof(first)) &&
           (sequel->tag == first.tag) &&
           (sequel->offset == (uint32_t)(first.offset + joined))) {
        memmove(packets + joined, sequel + 1, part - sizeof(first));
        joined += part - sizeof(first);
        taken += part;
        sequel = (void *)(packets + taken);
        ++proto->counters.rx_packets;
    }

    if (!conn->aborting) {
        torus_lossless_receive(conn,
                               conn->rx.consumed +
                                       (uint32_t)(first.offset -
                                                  conn->rx.consumed),
                               packets, joined, now);
    }

    return taken;
}
