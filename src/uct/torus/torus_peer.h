/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef UCT_TORUS_PEER_H_
#define UCT_TORUS_PEER_H_

/*
 * Another interface, and the ordered channel of records to and from it. All
 * endpoints to it share the peer, which outlives them: it goes on answering.
 */

#include "torus_iface.h"

/* Reasons why a send must take the slow path. */
enum {
    UCT_TORUS_PEER_ENDED     = UCS_BIT(0),
    UCT_TORUS_PEER_STREAMING = UCS_BIT(1), /* A put is partly sent */
    UCT_TORUS_PEER_FENCE_ALL = UCS_BIT(2), /* Gets before a fence are unread */
    UCT_TORUS_PEER_FENCE_MAPPED = UCS_BIT(3) /* Mapped memory must wait for
                                                what was sent before a fence */
};


struct uct_torus_peer {
    uct_torus_iface_t *iface;
    unsigned gate;
    uint64_t user_end; /* The channel's position after the user's last record */
    ucs_list_link_t dirty; /* Sent records that no request has followed */

    /* As an initiator */
    ucs_queue_head_t ops; /* Awaiting their replies, in order */
    unsigned request_count;
    unsigned get_count;
    uint8_t cannot_pull;
    struct uct_torus_op *streaming;

    /* As a target */
    ucs_queue_head_t replies;
    unsigned reply_count;
    uct_torus_access_t put; /* Where the next data of a put goes */

    ucs_list_link_t eps;
    ucs_list_link_t active;
    ucs_list_link_t ended;
    uint64_t token;
    uint64_t end_time;
    torus_end_t end;

    /* Only as much is allocated as the device needs */
    union {
        torus_link_t link;
        struct {
            struct {
                char *buffer;    /* Holds a record that came in pieces */
                uint32_t filled; /* Of the tag, and then of the payload */
                torus_tag_t tag;
                uint8_t has_tag;
            } partial;
            torus_conn_t conn;
        };
    };
};


void uct_torus_peers_init(uct_torus_iface_t *iface);

void uct_torus_peers_cleanup(uct_torus_iface_t *iface);

/* Frees the peers that ended long ago and have no endpoints. */
void uct_torus_peers_reap(uct_torus_iface_t *iface, uint64_t now);

uct_torus_peer_t *uct_torus_peer_find(uct_torus_iface_t *iface, uint64_t token);

/* Finds it or makes it. */
ucs_status_t uct_torus_peer_get(uct_torus_iface_t *iface, uint64_t token,
                                uint64_t place, uct_torus_peer_t **peer_p);

/* Frees it if it has no endpoints and has never been used. */
void uct_torus_peer_put(uct_torus_peer_t *peer);

/* From the device, with the position up to which the peer consumed. */
void uct_torus_peer_ended(uct_torus_peer_t *peer, torus_end_t end,
                          uint64_t consumed);

/* What its endpoints fail with, and why in words. */
ucs_status_t uct_torus_peer_status(const uct_torus_peer_t *peer);

const char *uct_torus_peer_cause(const uct_torus_peer_t *peer);

/* Gives up on a peer that sent nonsense, or whose record we cannot hold. */
void uct_torus_peer_abort(uct_torus_peer_t *peer, const char *reason);

/* The fabric's half of the next two. */
void *uct_torus_fabric_reserve(uct_torus_peer_t *peer, size_t length);

void uct_torus_fabric_commit(uct_torus_peer_t *peer, torus_tag_t tag);

/* Room for a record's payload, or NULL; the peer must not have ended. The
 * devices are told apart by a branch so that the local one is inlined. */
static UCS_F_ALWAYS_INLINE void *
uct_torus_peer_reserve(uct_torus_iface_t *iface, uct_torus_peer_t *peer,
                       size_t length)
{
    return ucs_likely(iface->is_local) ? torus_link_reserve(&peer->link, length)
                                       : uct_torus_fabric_reserve(peer, length);
}

/* Sends the reserved record, and returns the channel's position after it. */
static UCS_F_ALWAYS_INLINE uint64_t
uct_torus_peer_commit(uct_torus_iface_t *iface, uct_torus_peer_t *peer,
                      unsigned kind, size_t length)
{
    ++iface->counters.tx_messages;
    iface->counters.tx_bytes += length;
    if (ucs_likely(iface->is_local)) {
        torus_link_commit(&peer->link, torus_tag(kind, length));
        return torus_link_position(&peer->link);
    }

    uct_torus_fabric_commit(peer, torus_tag(kind, length));
    return torus_conn_position(&peer->conn);
}

/* Has progress look after the peer until it needs nothing. */
static UCS_F_ALWAYS_INLINE void uct_torus_peer_activate(uct_torus_peer_t *peer)
{
    if (peer->iface->is_local) {
        torus_link_urge(&peer->link);
    }

    torus_list_join(&peer->iface->active, &peer->active);
}

#endif
