/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef UCT_TORUS_OP_H_
#define UCT_TORUS_OP_H_

/*
 * Operations that complete later. Each waits in its peer's queue for a reply,
 * then in the interface's for the application to be told. A reply also shows
 * that all earlier records have been executed, which is all a flush needs.
 */

#include "torus_peer.h"


typedef enum {
    UCT_TORUS_OP_GET,
    UCT_TORUS_OP_FETCH,
    UCT_TORUS_OP_PUT, /* Streams its data, then asks as a sync does */
    UCT_TORUS_OP_SYNC,
    UCT_TORUS_OP_MARKER /* Sends nothing: ends when those before it have */
} uct_torus_op_kind_t;


typedef struct uct_torus_op {
    ucs_queue_elem_t queue;
    uct_torus_ep_t *ep; /* NULL if nobody is to be told */
    uct_completion_t *comp;
    uct_torus_op_kind_t kind;
    ucs_status_t status; /* UCS_INPROGRESS until it is done */
    size_t left;         /* Bytes yet to be received or sent */
    uint64_t end;        /* Of a put: the channel's position after its data */

    /* Of a get_bcopy, whose data waits in a buffer of ours */
    uct_unpack_callback_t unpack;
    void *unpack_arg;
    struct iovec bounce;

    unsigned iov_index;
    struct iovec iov[UCT_TORUS_MAX_IOV]; /* Used up as the data moves */
} uct_torus_op_t;


void uct_torus_ops_init(uct_torus_iface_t *iface);

void uct_torus_ops_cleanup(uct_torus_iface_t *iface);

/* Whether the peer may have one more. */
int uct_torus_ops_have_room(const uct_torus_peer_t *peer);

/* Returns NULL if it may not, or memory is short. */
uct_torus_op_t *uct_torus_op_create(uct_torus_peer_t *peer,
                                    uct_torus_op_kind_t kind);

/* Queues it, once its request has been written. The endpoint may be NULL. */
void uct_torus_op_start(uct_torus_peer_t *peer, uct_torus_op_t *op,
                        uct_torus_ep_t *ep, uct_completion_t *comp);

/* Starts a sync or a marker, whichever a flush of the peer needs. Returns
 * UCS_INPROGRESS or UCS_ERR_NO_RESOURCE. */
ucs_status_t uct_torus_op_flush(uct_torus_peer_t *peer, uct_torus_ep_t *ep,
                                uct_completion_t *comp);

/* Sends more of the put that is streaming, and returns whether it could. */
int uct_torus_op_stream(uct_torus_peer_t *peer);

/* Takes a REPLY, a STATUS or a FAULT, and returns whether it made sense. */
int uct_torus_op_on_answer(uct_torus_peer_t *peer, unsigned kind,
                           const void *payload, size_t length);

/* Whether none of the peer's operations moves data. */
int uct_torus_ops_only_flush(uct_torus_peer_t *peer);

/* Ends all of the peer's operations. */
void uct_torus_ops_fail(uct_torus_peer_t *peer, ucs_status_t status);

/* Takes back one that is done, without telling anyone; returns its status. */
ucs_status_t uct_torus_op_collect(uct_torus_iface_t *iface, uct_torus_op_t *op);

/* Tells the application of those that are done; returns how many. */
unsigned uct_torus_ops_complete(uct_torus_iface_t *iface);

/* Completes all of an endpoint's now, with this status unless they are done,
 * and stops using their buffers. */
void uct_torus_ops_cancel(uct_torus_ep_t *ep, ucs_status_t status);

#endif
