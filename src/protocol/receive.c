/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "internal.h"

/* Strangers cannot make us send more than a trickle. */
#define TORUS_STRANGER_INTERVAL (10 * TORUS_MSEC)

/* The assured windows of a thousand peers. Beyond this much stored for all of
 * them, what cannot be delivered at once is dropped, and comes again. */
#define TORUS_INBOX_MAX_BLOCKS (256 * UCS_MBYTE / TORUS_BLOCK_SIZE)


void torus_conn_ack_by(torus_conn_t *conn, uint64_t due)
{
    if (due >= conn->rx.ack_due) {
        return;
    }

    conn->rx.ack_due = due;
    if (due == 0) {
        torus_list_join(&conn->proto->ready, &conn->ready);
    } else {
        torus_conn_schedule(conn, due);
    }
}

void torus_conn_drop_inbox(torus_conn_t *conn)
{
    if (conn->rx.inbox != NULL) {
        conn->proto->inbox_blocks -= torus_inbox_blocks(conn->rx.inbox);
        torus_inbox_destroy(conn->rx.inbox);
        conn->rx.inbox = NULL;
    }
}

void torus_conn_deliver(torus_conn_t *conn, void *data, size_t length)
{
    /* First, so that an answer also releases the bytes that it answers */
    conn->rx.consumed += length;
    if (!conn->proto->leaving && !conn->aborting) {
        conn->proto->callbacks->deliver(conn, data, length);
    }
}

void torus_conn_drain(torus_conn_t *conn, bool force)
{
    torus_inbox_t *inbox = conn->rx.inbox;
    torus_proto_t *proto = conn->proto;
    struct iovec next;

    if (inbox == NULL) {
        return;
    }

    for (;;) {
        proto->inbox_blocks -= torus_inbox_blocks(inbox);
        next = torus_inbox_advance(inbox, conn->rx.consumed);
        proto->inbox_blocks += torus_inbox_blocks(inbox);
        if (next.iov_len == 0) {
            break;
        }

        if (proto->paused && !force) {
            torus_list_join(&proto->stalled, &conn->stalled);
            return;
        }

        torus_conn_deliver(conn, next.iov_base, next.iov_len);
    }

    if (torus_inbox_is_empty(inbox)) {
        torus_conn_drop_inbox(conn);
    }
}

bool torus_conn_store(torus_conn_t *conn, uint64_t offset, const void *data,
                      size_t length)
{
    torus_proto_t *proto = conn->proto;
    bool stored;

    if ((proto->inbox_blocks >= TORUS_INBOX_MAX_BLOCKS) && !proto->lossless) {
        return false;
    }

    if (conn->rx.inbox == NULL) {
        conn->rx.inbox = torus_inbox_create(&proto->blocks);
        if (conn->rx.inbox == NULL) {
            return false;
        }
    }

    if (proto->lossless) {
        conn->rx.inbox = torus_inbox_widen(conn->rx.inbox);
    }

    proto->inbox_blocks -= torus_inbox_blocks(conn->rx.inbox);
    stored = torus_inbox_store(conn->rx.inbox, offset, data, length);
    proto->inbox_blocks += torus_inbox_blocks(conn->rx.inbox);
    return stored;
}

/* Promises the sender that a numbered packet need not be sent again. */
static void torus_conn_record(torus_conn_t *conn,
                              const torus_wire_header_t *header, uint64_t now)
{
    torus_run_t *run = &conn->rx.runs[header->plane];
    int32_t step     = torus_number_diff(header->number, run->last);
    bool urgent      = header->flags & TORUS_PACKET_FLAG_ACK_NOW;

    if (run->has_run && (step <= 0)) {
        return;
    }

    if (!run->has_run || (step > 1)) {
        /* A gap: report the old run before it is forgotten */
        if (run->has_run && (conn->rx.news & UCS_BIT(header->plane))) {
            torus_packet_send_acks(conn, now);
        }

        urgent |= run->has_run;
        run->has_run = true;
        run->first   = header->number;
    } else if (torus_number_diff(header->number, run->first) >
               (INT32_MAX / 2)) {
        /* Keep the ends of an endless run comparable */
        ++run->first;
    }

    run->last    = header->number;
    run->arrival = now / TORUS_USEC;
    conn->rx.news |= UCS_BIT(header->plane);
    torus_conn_ack_by(conn, urgent ? 0 : (now + TORUS_ACK_DELAY));
}

static void torus_conn_handle_data(torus_conn_t *conn,
                                   const torus_wire_header_t *header,
                                   char *data, uint64_t now)
{
    uint64_t offset = ucs_max(header->offset, conn->rx.consumed);
    uint64_t end    = header->offset + header->length;

    if (conn->proto->lossless) {
        torus_lossless_receive(conn, header->offset, data, header->length, now);
        return;
    }

    if ((header->offset > conn->rx.limit) || (end > conn->rx.limit)) {
        ++conn->proto->counters.dropped_packets;
        return;
    }

    if (end <= offset) {
        torus_conn_record(conn, header, now);
        return;
    }

    data += offset - header->offset;
    if (ucs_likely((offset == conn->rx.consumed) && !conn->proto->paused)) {
        torus_conn_record(conn, header, now);
        torus_conn_deliver(conn, data, end - offset);
    } else if (torus_conn_store(conn, offset, data, end - offset)) {
        torus_conn_record(conn, header, now);
    }

    torus_conn_drain(conn, false);
}

/* What any packet says about the stream that we send. */
static void torus_conn_handle_feedback(torus_conn_t *conn,
                                       const torus_wire_header_t *header,
                                       uint64_t now)
{
    const torus_wire_ack_t *acks = (const void *)(header + 1);
    unsigned i;

    if (header->consumed > conn->tx.consumed) {
        conn->tx.consumed = header->consumed;
        torus_outbox_consume(&conn->tx.outbox, header->consumed);
        if (conn->tx.bulk &&
            ((conn->tx.outbox.end - header->consumed) <= TORUS_BULK_BYTES)) {
            torus_path_set_bulk(conn, false);
        }
    }

    conn->tx.limit = ucs_max(conn->tx.limit,
                             header->consumed + ((uint64_t)header->window *
                                                 TORUS_WIRE_WINDOW_UNIT));

    for (i = 0; i < header->ack_count; ++i) {
        /* Of an answer sent on every path, the first to come is the news */
        if (torus_path_acknowledge(conn, &acks[i], now) &&
            (header->type == TORUS_PACKET_ACK)) {
            conn->tx.ack_plane = header->plane;
        }
    }

    if ((conn->tx.next != conn->tx.outbox.end) ||
        !ucs_queue_is_empty(&conn->tx.lost)) {
        torus_list_join(&conn->proto->ready, &conn->ready);
    } else if (conn->proto->leaving) {
        torus_conn_schedule(conn, now);
    }
}

static void torus_conn_handle_packet(torus_conn_t *conn,
                                     torus_wire_header_t *header, uint64_t now)
{
    torus_run_t *run = &conn->rx.runs[header->plane];

    conn->life.silence = 0;
    conn->life.asking  = false;
    conn->life.heard   = true;
    conn->rx.ack_plane = header->ack_plane;
    if (ucs_unlikely(!torus_list_is_linked(&conn->open))) {
        torus_conn_schedule(conn, now);
    }

    torus_conn_handle_feedback(conn, header, now);

    switch (header->type) {
    case TORUS_PACKET_DATA:
        torus_conn_handle_data(conn, header,
                               (char *)(header + 1) +
                                       (header->ack_count *
                                        sizeof(torus_wire_ack_t)),
                               now);
        break;
    case TORUS_PACKET_PROBE:
        if (conn->proto->lossless) {
            torus_lossless_audit(conn, header->offset);
        }
        torus_conn_record(conn, header, now);
        conn->rx.ack_everywhere |= !!(header->flags &
                                      TORUS_PACKET_FLAG_ACK_EVERYWHERE);
        torus_conn_ack_by(conn, 0);
        break;
    case TORUS_PACKET_SIZE:
        run->size = ucs_max(run->size, sizeof(*header) + header->length);
        conn->rx.news |= UCS_BIT(header->plane);
        torus_conn_ack_by(conn, 0);
        break;
    case TORUS_PACKET_GOODBYE:
        /* It is repeated if it has overtaken the last bytes */
        if (!conn->proto->lossless || (header->offset == conn->rx.received)) {
            torus_packet_send_closed(conn->proto, header, now);
            torus_conn_end(conn, TORUS_END_LEFT);
        }
        break;
    default:
        break;
    }
}

static size_t torus_packet_length(const torus_wire_header_t *header)
{
    return sizeof(*header) + header->length +
           (header->ack_count * sizeof(torus_wire_ack_t));
}

static bool torus_packet_is_whole(const torus_wire_header_t *header,
                                  size_t length)
{
    return (length >= sizeof(*header)) &&
           (header->version == TORUS_WIRE_VERSION) &&
           (header->type < TORUS_PACKET_LAST) &&
           (header->plane < TORUS_NIC_MAX_PATHS) &&
           (length == torus_packet_length(header));
}

/* Whether its sender would keep asking until told that nobody is here. */
static bool torus_packet_insists(const torus_wire_header_t *header)
{
    return (header->type == TORUS_PACKET_PROBE) ||
           (header->type == TORUS_PACKET_GOODBYE);
}

/* Returns whether the packet was of use. */
static bool torus_proto_handle_packet(torus_proto_t *proto,
                                      torus_wire_header_t *header, uint64_t now)
{
    torus_nic_addr_t addr = {header->source_node, header->source_slot};
    bool closed           = header->type == TORUS_PACKET_CLOSED;
    torus_conn_t *conn;

    if (ucs_unlikely(header->token != proto->token)) {
        if (torus_packet_insists(header) && (now >= proto->stranger_due)) {
            proto->stranger_due = now + TORUS_STRANGER_INTERVAL;
            torus_packet_send_closed(proto, header, now);
        }
        return false;
    }

    conn = proto->callbacks->lookup(proto, header->source,
                                    closed ? NULL : &addr);
    if (ucs_unlikely((conn == NULL) || torus_conn_is_over(conn))) {
        /* Lack of memory may pass, unless no second copy is to come */
        if (((conn != NULL) && torus_packet_insists(header)) ||
            (proto->lossless && (header->type == TORUS_PACKET_DATA))) {
            torus_packet_send_closed(proto, header, now);
        }
        return conn != NULL;
    }

    if (ucs_unlikely(closed)) {
        torus_conn_end(conn, TORUS_END_REJECTED);
    } else if (ucs_unlikely(header->consumed > conn->tx.next)) {
        return false;
    } else {
        torus_conn_handle_packet(conn, header, now);
    }

    return true;
}

static void torus_proto_handle_refusal(torus_proto_t *proto,
                                       const torus_wire_header_t *header,
                                       size_t length)
{
    torus_conn_t *conn;

    if ((length < sizeof(*header)) || (header->source != proto->token)) {
        return;
    }

    conn = proto->callbacks->lookup(proto, header->token, NULL);
    if ((conn == NULL) || torus_conn_is_over(conn)) {
        return;
    }

    if (header->type == TORUS_PACKET_KNOCK) {
        conn->life.silence = 0;
    } else {
        torus_conn_end(conn, TORUS_END_DIED);
    }
}

void torus_proto_handle_event(torus_proto_t *proto,
                              const torus_nic_event_t *event, uint64_t now)
{
    size_t size  = event->packet_size;
    size_t left  = event->length;
    char *packet = event->data;
    size_t length;

    if (ucs_unlikely(event->type == TORUS_NIC_EVENT_REFUSED)) {
        torus_proto_handle_refusal(proto, event->data, event->length);
        return;
    }

    if (size == 0) {
        size = (left < sizeof(torus_wire_header_t))
                       ? left
                       : torus_packet_length(event->data);
    }

    do {
        length = proto->lossless
                         ? torus_lossless_receive_sequels(proto, packet, left,
                                                          size, now)
                         : 0;
        if (length == 0) {
            length = ucs_min(left, size);
            ++proto->counters.rx_packets;
            if (!torus_packet_is_whole((void *)packet, length) ||
                !torus_proto_handle_packet(proto, (void *)packet, now)) {
                ++proto->counters.dropped_packets;
            }
        }

        packet += length;
        left -= length;
    } while ((left > 0) && (length > 0));
}
