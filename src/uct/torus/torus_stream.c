/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "torus_burst.h"
#include "torus_progress.h"
#include "torus_stream.h"

/* Shorter data is copied: that is quicker than keeping track of it. */
#define UCT_TORUS_BORROW_MIN (16 * UCS_KBYTE)

/* Several fit the outbox, so that it refills before it has drained. */
#define UCT_TORUS_BORROW_MAX UCS_MBYTE

static_assert((sizeof(torus_tag_t) + UCT_TORUS_MAX_RECORD) <=
                      TORUS_OUTBOX_MAX_RESERVE,
              "a record must fit a block");


void *uct_torus_fabric_reserve(uct_torus_peer_t *peer, size_t length)
{
    char *record = torus_outbox_reserve(torus_conn_outbox(&peer->conn),
                                        sizeof(torus_tag_t) + length);

    return (record == NULL) ? NULL : (record + sizeof(torus_tag_t));
}

void uct_torus_fabric_commit(uct_torus_peer_t *peer, torus_tag_t tag)
{
    torus_outbox_t *outbox = torus_conn_outbox(&peer->conn);

    memcpy(torus_outbox_reserve(outbox, sizeof(tag)), &tag, sizeof(tag));
    torus_outbox_commit(outbox, sizeof(tag) + torus_tag_length(tag));
    uct_torus_burst_add(peer, tag);
}

static size_t uct_torus_stream_lend(uct_torus_peer_t *peer, unsigned kind,
                                    void *data, size_t length,
                                    torus_lender_t *lender)
{
    torus_outbox_t *outbox = torus_conn_outbox(&peer->conn);
    size_t appetite        = torus_conn_appetite(&peer->conn);
    torus_tag_t tag;

    length = ucs_min(length, ucs_min(appetite, UCT_TORUS_BORROW_MAX));
    tag    = torus_tag(kind, length);
    if ((length == 0) || (torus_outbox_credit(outbox) < length) ||
        !torus_outbox_lend(outbox, &tag, sizeof(tag), data, length, lender)) {
        return 0;
    }

    ++peer->iface->counters.tx_messages;
    peer->iface->counters.tx_bytes += length;
    uct_torus_burst_add(peer, tag);
    return length;
}

size_t uct_torus_stream_write_data(uct_torus_peer_t *peer, unsigned kind,
                                   void *data, size_t length,
                                   torus_lender_t *lender)
{
    void *payload;

    if (length >= UCT_TORUS_BORROW_MIN) {
        length = uct_torus_stream_lend(peer, kind, data, length, lender);
        if (length > 0) {
            return length;
        }
    } else if ((payload = uct_torus_fabric_reserve(peer, length)) != NULL) {
        memcpy(payload, data, length);
        uct_torus_peer_commit(peer->iface, peer, kind, length);
    } else {
        length = 0;
    }

    if (lender != NULL) {
        lender->release(lender);
    }

    return length;
}

/* Each of these takes what it can of the data, and returns how much. */

static size_t uct_torus_stream_take_tag(uct_torus_peer_t *peer,
                                        const char *data, size_t length)
{
    length = ucs_min(length, sizeof(torus_tag_t) - peer->partial.filled);
    if (ucs_likely(length == sizeof(torus_tag_t))) {
        memcpy(&peer->partial.tag, data, sizeof(torus_tag_t));
    } else {
        memcpy((char *)&peer->partial.tag + peer->partial.filled, data, length);
    }

    peer->partial.filled += length;
    if (peer->partial.filled == sizeof(torus_tag_t)) {
        peer->partial.has_tag = 1;
        peer->partial.filled  = 0;
    }

    return length;
}

static size_t uct_torus_stream_take_payload(uct_torus_peer_t *peer, char *data,
                                            size_t length)
{
    torus_tag_t tag = peer->partial.tag;
    size_t total    = torus_tag_length(tag);
    int whole;

    if (ucs_unlikely(total > UCT_TORUS_MAX_RECORD) &&
        !uct_torus_record_is_divisible(tag)) {
        uct_torus_peer_abort(peer, "it sent a malformed record");
        return length;
    }

    length = ucs_min(length, total - peer->partial.filled);
    whole  = (peer->partial.filled + length) == total;
    if ((length == total) || uct_torus_record_is_divisible(tag)) {
        uct_torus_receive(peer->iface, peer,
                          torus_tag(torus_tag_kind(tag), length), data);
    } else {
        if (peer->partial.buffer == NULL) {
            peer->partial.buffer = ucs_malloc(total, "torus_record");
        }

        if (peer->partial.buffer == NULL) {
            uct_torus_peer_abort(peer, "no room for a record");
            return length;
        }

        memcpy(peer->partial.buffer + peer->partial.filled, data, length);
        if (whole) {
            uct_torus_receive(peer->iface, peer, tag, peer->partial.buffer);
            ucs_free(peer->partial.buffer);
            peer->partial.buffer = NULL;
        }
    }

    peer->partial.filled  = whole ? 0 : (peer->partial.filled + length);
    peer->partial.has_tag = !whole;
    return length;
}

void uct_torus_stream_deliver(torus_conn_t *conn, void *data, size_t length)
{
    uct_torus_peer_t *peer = uct_torus_conn_peer(conn);
    char *end              = UCS_PTR_BYTE_OFFSET(data, length);
    char *next             = data;

    while ((next < end) && !torus_conn_is_aborting(conn)) {
        if (!peer->partial.has_tag) {
            next += uct_torus_stream_take_tag(peer, next, end - next);
        }

        if (peer->partial.has_tag &&
            ((next < end) || (torus_tag_length(peer->partial.tag) == 0))) {
            next += uct_torus_stream_take_payload(peer, next, end - next);
        }
    }

    torus_proto_pause(&peer->iface->proto,
                      uct_torus_backlog_is_full(peer->iface));
}
