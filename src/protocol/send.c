/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "burst.h"

#include <errno.h>

/* The most sent on a path without asking for an acknowledgement. */
#define TORUS_ACK_SPACING (256 * UCS_KBYTE)

/* On a path this quick, a packet's cost in CPU outweighs its time on the wire.
 */
#define TORUS_FAST_RTT (100 * TORUS_USEC)

/* After the NIC's queue was full: a fraction of the time it takes to drain. */
#define TORUS_RETRY_DELAY (100 * TORUS_USEC)


/* Quarter windows, so that acknowledgements return before the path idles. */
static size_t torus_path_quantum(const torus_path_t *path)
{
    return path->congestion.window / 4;
}

/* Adds a packet of up to length bytes, and returns whether it is that long. */
static bool torus_burst_add_packet(torus_conn_t *conn, torus_burst_t *burst,
                                   size_t length)
{
    torus_wire_header_t *header = &burst->headers[burst->packets];

    if (burst->packets++ > 0) {
        *header = header[-1];
        header->offset += header->length;
        header->ack_count = 0;
        ++header->number;
    }

    torus_burst_add(burst, header, sizeof(*header));
    if (header->ack_count > 0) {
        torus_burst_add(burst, burst->acks,
                        header->ack_count * sizeof(torus_wire_ack_t));
    }

    header->length = torus_burst_add_payload(conn, burst, length);
    return header->length == length;
}

static void torus_burst_build(torus_conn_t *conn, const torus_path_t *path,
                              torus_burst_t *burst, uint64_t offset,
                              size_t length, uint64_t now)
{
    size_t stride  = path->packet_size - sizeof(torus_wire_header_t);
    size_t packets = torus_burst_start(conn, path, burst, offset);
    size_t room;

    packets                = ucs_min(packets,
                                     ucs_div_round_up(torus_path_quantum(path), stride));
    burst->headers->number = path->next_number;

    if (!conn->rx.ack_everywhere) {
        burst->headers->ack_count = torus_packet_acks(conn, burst->acks, now);
    }

    /* The packets must be equal, so acknowledgements displace payload */
    burst->lead = burst->headers->ack_count * sizeof(torus_wire_ack_t);
    length      = ucs_min(length, (packets * stride) - burst->lead);
    room        = stride - burst->lead;
    while (torus_burst_add_packet(conn, burst,
                                  ucs_min(room, length - burst->payload)) &&
           (burst->payload < length) && torus_burst_has_room(burst)) {
        room = stride;
    }
}

/* Whether to ask for an acknowledgement of this many more bytes. */
static bool torus_path_solicits(torus_path_t *path, size_t length)
{
    size_t quantum = torus_path_quantum(path);

    if (path->in_flight == 0) {
        path->unsolicited = 0;
    }

    if ((path->unsolicited + length) < ucs_min(quantum, TORUS_ACK_SPACING)) {
        return false;
    }

    /* Extra bursts and acknowledgements hold a fast path back as well */
    if ((quantum < TORUS_ACK_SPACING) && (path->congestion.smooth_rtt != 0) &&
        (path->congestion.smooth_rtt < TORUS_FAST_RTT)) {
        path->congestion.limited = true;
    }

    return true;
}

/* Sends some of a range; returns how much, or the NIC's error. */
static ssize_t torus_path_send(torus_conn_t *conn, torus_path_t *path,
                               uint64_t offset, size_t length, uint64_t now)
{
    torus_flight_t *flight = torus_pool_get(&conn->proto->flights);
    torus_burst_t burst;
    bool ack_now;
    int error;

    if (flight == NULL) {
        return -EAGAIN;
    }

    if ((length + sizeof(torus_wire_header_t)) > path->packet_size) {
        torus_path_search_size(conn, path, now);
    }

    torus_burst_build(conn, path, &burst, offset, length, now);
    /* What was lost goes again by the ordinary way */
    burst.super.leads = (offset == conn->tx.next) &&
                        ((path->acked_number + 1) == path->next_number);
    ack_now = torus_path_solicits(path, burst.payload);
    if (ack_now) {
        burst.headers[burst.packets - 1].flags = TORUS_PACKET_FLAG_ACK_NOW;
    }

    error = torus_packet_send_burst(conn->proto, &burst.super, now);
    if (error != 0) {
        torus_pool_put(&conn->proto->flights, flight);
        return error;
    }

    if (burst.headers->ack_count > 0) {
        torus_packet_acks_sent(conn);
    }

    torus_path_start_clock(conn, path, now);
    *flight = (torus_flight_t){.offset = offset,
                               .sent   = now,
                               .length = burst.payload,
                               .number = path->next_number,
                               .lead   = burst.lead,
                               .stride = path->packet_size -
                                         sizeof(torus_wire_header_t)};
    ucs_queue_push(&path->flights, &flight->queue);
    path->next_number += burst.packets;
    path->in_flight += burst.payload;
    path->unsolicited = ack_now ? 0 : (path->unsolicited + burst.payload);
    return (ssize_t)burst.payload;
}

/* The oldest lost flight that the peer still lacks, cut to what it lacks. */
static torus_flight_t *torus_conn_next_lost(torus_conn_t *conn)
{
    torus_flight_t *flight;
    uint64_t end;

    while (!ucs_queue_is_empty(&conn->tx.lost)) {
        flight = ucs_queue_head_elem_non_empty(&conn->tx.lost, torus_flight_t,
                                               queue);
        end    = flight->offset + flight->length;
        flight->offset = ucs_max(flight->offset, conn->tx.consumed);
        if (flight->offset < end) {
            flight->length = end - flight->offset;
            return flight;
        }

        ucs_queue_pull_non_empty(&conn->tx.lost);
        torus_pool_put(&conn->proto->flights, flight);
    }

    return NULL;
}

/* Returns the planes to leave alone for now. */
static unsigned torus_path_send_failed(torus_conn_t *conn, torus_path_t *path,
                                       ssize_t error, uint64_t now)
{
    if (error == -EAGAIN) {
        conn->tx.retry_due = now + TORUS_RETRY_DELAY;
        torus_conn_schedule(conn, conn->tx.retry_due);
        return UCS_BIT(path->route.plane);
    }

    if ((error == -EMSGSIZE) &&
        (path->packet_size > conn->proto->nic->attr.safe_packet)) {
        torus_path_reset_size(conn, path);
    } else {
        torus_path_start_clock(conn, path, now);
        torus_path_fail(conn, path);
    }

    return 0;
}

void torus_conn_send(torus_conn_t *conn, size_t min_length, uint64_t now)
{
    unsigned busy = 0;
    torus_flight_t *lost;
    torus_path_t *path;
    size_t fresh;
    ssize_t sent;

    if ((conn->tx.outbox.end - conn->tx.next) > TORUS_BULK_BYTES) {
        torus_path_set_bulk(conn, true);
    }

    for (;;) {
        lost  = torus_conn_next_lost(conn);
        fresh = ucs_min(conn->tx.outbox.end, conn->tx.limit) - conn->tx.next;
        if (((lost == NULL) && (fresh < min_length)) ||
            ((path = torus_path_choose(conn, busy)) == NULL)) {
            break;
        }

        sent = conn->proto->lossless
                       ? torus_lossless_send(conn, path, fresh, now)
                       : torus_path_send(conn, path,
                                         lost ? lost->offset : conn->tx.next,
                                         lost ? lost->length : fresh, now);
        if (sent < 0) {
            busy |= torus_path_send_failed(conn, path, sent, now);
        } else if (lost != NULL) {
            lost->offset += sent;
            lost->length -= sent;
            conn->proto->counters.resent_bytes += sent;
        } else {
            conn->tx.next += sent;
        }
    }

    if ((conn->tx.next != conn->tx.outbox.end) &&
        !torus_list_is_linked(&conn->timed)) {
        torus_conn_schedule(conn, now);
    }
}
