/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "torus_ep.h"
#include "torus_op.h"

/* A window of MPI's usual depth never calls malloc. */
#define UCT_TORUS_CACHED_OPS 256

/* The service thread takes replies for an application that only sends. This
 * bounds what they hold to about a megabyte. */
#define UCT_TORUS_MAX_DONE 4096


static void uct_torus_op_destroy(uct_torus_iface_t *iface, uct_torus_op_t *op)
{
    if (op->unpack != NULL) {
        ucs_free(op->bounce.iov_base);
    }

    torus_pool_put(&iface->ops, op);
}

void uct_torus_ops_init(uct_torus_iface_t *iface)
{
    torus_pool_init(&iface->ops, sizeof(uct_torus_op_t), UCT_TORUS_CACHED_OPS);
    ucs_queue_head_init(&iface->done);
}

void uct_torus_ops_cleanup(uct_torus_iface_t *iface)
{
    uct_torus_op_t *op;

    ucs_queue_for_each_extract(op, &iface->done, queue, 1) {
        uct_torus_op_destroy(iface, op);
    }

    torus_pool_cleanup(&iface->ops);
}

int uct_torus_ops_have_room(const uct_torus_peer_t *peer)
{
    return (peer->request_count < UCT_TORUS_MAX_REQUESTS) &&
           (peer->iface->done_count < UCT_TORUS_MAX_DONE);
}

uct_torus_op_t *uct_torus_op_create(uct_torus_peer_t *peer,
                                    uct_torus_op_kind_t kind)
{
    uct_torus_op_t *op;

    if (ucs_unlikely(!uct_torus_ops_have_room(peer))) {
        return NULL;
    }

    op = torus_pool_get(&peer->iface->ops);
    if (ucs_likely(op != NULL)) {
        op->kind      = kind;
        op->status    = UCS_INPROGRESS;
        op->left      = 0;
        op->unpack    = NULL;
        op->iov_index = 0;
    }

    return op;
}

static uct_torus_op_t *uct_torus_op_oldest(uct_torus_peer_t *peer)
{
    return ucs_queue_is_empty(&peer->ops)
                   ? NULL
                   : ucs_queue_head_elem_non_empty(&peer->ops, uct_torus_op_t,
                                                   queue);
}

static void uct_torus_op_end_streaming(uct_torus_peer_t *peer)
{
    peer->streaming = NULL;
    peer->gate &= ~UCT_TORUS_PEER_STREAMING;
}

/* Ends the oldest operation, and the markers that wait for it alone. */
static void uct_torus_op_finish(uct_torus_peer_t *peer, ucs_status_t status)
{
    uct_torus_iface_t *iface = peer->iface;
    uct_torus_op_t *op       = uct_torus_op_oldest(peer);

    do {
        ucs_queue_pull_non_empty(&peer->ops);
        --peer->request_count;
        if ((op->kind == UCT_TORUS_OP_GET) && (--peer->get_count == 0)) {
            peer->gate &= ~UCT_TORUS_PEER_FENCE_ALL;
        }

        if (op->ep != NULL) {
            /* A fault that a reply confirms came first, and has failed the
             * endpoint */
            op->status = (status == UCS_OK) ? op->ep->status : status;
            ucs_queue_push(&iface->done, &op->queue);
            ++iface->done_count;
        } else {
            --iface->op_count;
            uct_torus_op_destroy(iface, op);
        }

        /* One refused get does not fail the flush after it */
        status = (peer->end == TORUS_END_NONE) ? UCS_OK : status;
        op     = uct_torus_op_oldest(peer);
    } while ((op != NULL) && (op->kind == UCT_TORUS_OP_MARKER));

    if ((op == NULL) && !torus_list_is_linked(&peer->dirty)) {
        peer->gate &= ~UCT_TORUS_PEER_FENCE_MAPPED;
    }
}

void uct_torus_op_start(uct_torus_peer_t *peer, uct_torus_op_t *op,
                        uct_torus_ep_t *ep, uct_completion_t *comp)
{
    op->ep   = ep;
    op->comp = comp;
    ucs_queue_push(&peer->ops, &op->queue);
    ++peer->request_count;
    ++peer->iface->op_count;
    peer->get_count += (op->kind == UCT_TORUS_OP_GET);
    if (ep != NULL) {
        ++ep->op_count;
    }

    if (op->kind != UCT_TORUS_OP_MARKER) {
        torus_list_leave(&peer->dirty);
        uct_torus_peer_activate(peer);
    } else if (op == uct_torus_op_oldest(peer)) {
        uct_torus_op_finish(peer, UCS_OK);
    }
}

/* Returns the channel's position after it, or 0 if there is no room. */
static uint64_t uct_torus_op_send_sync(uct_torus_peer_t *peer)
{
    if (uct_torus_peer_reserve(peer->iface, peer, 0) == NULL) {
        return 0;
    }

    return uct_torus_peer_commit(peer->iface, peer, UCT_TORUS_RECORD_SYNC, 0);
}

ucs_status_t uct_torus_op_flush(uct_torus_peer_t *peer, uct_torus_ep_t *ep,
                                uct_completion_t *comp)
{
    /* A streaming put came after anything dirty, and will ask for all of it */
    int dirty = torus_list_is_linked(&peer->dirty);
    uct_torus_op_t *op;

    if (!dirty && (comp == NULL)) {
        return UCS_INPROGRESS;
    }

    op = uct_torus_op_create(peer,
                             dirty ? UCT_TORUS_OP_SYNC : UCT_TORUS_OP_MARKER);
    if (op == NULL) {
        return UCS_ERR_NO_RESOURCE;
    }

    if (dirty && ((peer->gate & UCT_TORUS_PEER_ENDED) ||
                  !uct_torus_op_send_sync(peer))) {
        uct_torus_op_destroy(peer->iface, op);
        return UCS_ERR_NO_RESOURCE;
    }

    uct_torus_op_start(peer, op, ep, comp);
    return UCS_INPROGRESS;
}

/* The buffer that the next bytes go to or come from. */
static struct iovec *uct_torus_op_cursor(uct_torus_op_t *op)
{
    while (op->iov[op->iov_index].iov_len == 0) {
        ++op->iov_index;
    }

    return &op->iov[op->iov_index];
}

static void uct_torus_op_advance(uct_torus_op_t *op, size_t length)
{
    struct iovec *iov = &op->iov[op->iov_index];

    iov->iov_base = UCS_PTR_BYTE_OFFSET(iov->iov_base, length);
    iov->iov_len -= length;
    op->left -= length;
}

int uct_torus_op_stream(uct_torus_peer_t *peer)
{
    uct_torus_op_t *op = peer->streaming;
    struct iovec *iov;
    size_t sent = 0;

    if (op->left > 0) {
        iov  = uct_torus_op_cursor(op);
        sent = peer->iface->device->write_data(peer, UCT_TORUS_RECORD_PUT_MORE,
                                               iov->iov_base, iov->iov_len,
                                               NULL);
        uct_torus_op_advance(op, sent);
    }

    op->end = (op->left == 0) ? uct_torus_op_send_sync(peer) : 0;
    if (op->end > 0) {
        uct_torus_op_end_streaming(peer);
        return 1;
    }

    return sent > 0;
}

static int uct_torus_op_on_data(uct_torus_peer_t *peer, const void *data,
                                size_t length)
{
    uct_torus_op_t *op = uct_torus_op_oldest(peer);
    struct iovec *iov;
    size_t part;

    if (ucs_unlikely((op == NULL) || (op->kind > UCT_TORUS_OP_FETCH) ||
                     (length > op->left))) {
        return 0;
    }

    if (ucs_unlikely(op->ep == NULL)) {
        op->left -= length;
        length = 0;
    }

    for (; length > 0; length -= part) {
        iov  = uct_torus_op_cursor(op);
        part = ucs_min(length, iov->iov_len);
        memcpy(iov->iov_base, data, part);
        uct_torus_op_advance(op, part);
        data = UCS_PTR_BYTE_OFFSET(data, part);
    }

    if (op->left == 0) {
        uct_torus_op_finish(peer, UCS_OK);
    }

    return 1;
}

static int uct_torus_op_on_status(uct_torus_peer_t *peer, ucs_status_t status)
{
    uct_torus_op_t *op = uct_torus_op_oldest(peer);

    if (ucs_unlikely((op == NULL) || (op == peer->streaming) ||
                     ((status == UCS_OK) && (op->left > 0)))) {
        return 0;
    }

    /* A peer that confirms data before it has it must not leave us reading a
     * buffer that is the user's again */
    if ((op->kind == UCT_TORUS_OP_PUT) && !peer->iface->is_local &&
        ucs_unlikely(torus_conn_consumed(&peer->conn) < op->end)) {
        peer->iface->device->peer_detach(peer);
    }

    uct_torus_op_finish(peer, status);
    return 1;
}

int uct_torus_op_on_answer(uct_torus_peer_t *peer, unsigned kind,
                           const void *payload, size_t length)
{
    int32_t word;

    if (kind == UCT_TORUS_RECORD_REPLY) {
        return uct_torus_op_on_data(peer, payload, length);
    } else if (length != sizeof(word)) {
        return 0;
    }

    memcpy(&word, payload, sizeof(word));
    if (kind == UCT_TORUS_RECORD_FAULT) {
        uct_torus_ep_on_fault(peer, word);
        return 1;
    }

    return uct_torus_op_on_status(peer, (word == UCS_OK)
                                                ? UCS_OK
                                                : UCS_ERR_INVALID_ADDR);
}

int uct_torus_ops_only_flush(uct_torus_peer_t *peer)
{
    uct_torus_op_t *op;

    ucs_queue_for_each(op, &peer->ops, queue) {
        if ((op->kind < UCT_TORUS_OP_SYNC) && (op->ep != NULL)) {
            return 0;
        }
    }

    return 1;
}

void uct_torus_ops_fail(uct_torus_peer_t *peer, ucs_status_t status)
{
    uct_torus_op_end_streaming(peer);
    while (!ucs_queue_is_empty(&peer->ops)) {
        uct_torus_op_finish(peer, status);
    }
}

static void uct_torus_op_retire(uct_torus_iface_t *iface, uct_torus_op_t *op)
{
    --op->ep->op_count;
    --iface->op_count;
    --iface->done_count;
}

ucs_status_t uct_torus_op_collect(uct_torus_iface_t *iface, uct_torus_op_t *op)
{
    ucs_status_t status = op->status;

    ucs_queue_remove(&iface->done, &op->queue);
    uct_torus_op_retire(iface, op);
    uct_torus_op_destroy(iface, op);
    return status;
}

static void uct_torus_op_complete(uct_torus_iface_t *iface, uct_torus_op_t *op)
{
    uct_torus_op_retire(iface, op);
    if (ucs_unlikely((op->status == UCS_ERR_INVALID_ADDR) &&
                     (op->comp == NULL))) {
        uct_torus_ep_fail_access(op->ep);
    }

    uct_torus_iface_unlock(iface);
    if ((op->unpack != NULL) && (op->status == UCS_OK)) {
        op->unpack(op->unpack_arg, op->bounce.iov_base, op->bounce.iov_len);
    }

    if (op->comp != NULL) {
        uct_invoke_completion(op->comp, op->status);
    }
    uct_torus_iface_lock(iface);

    uct_torus_op_destroy(iface, op);
}

unsigned uct_torus_ops_complete(uct_torus_iface_t *iface)
{
    unsigned count = 0;

    for (; !ucs_queue_is_empty(&iface->done); ++count) {
        uct_torus_op_complete(iface,
                              ucs_queue_pull_elem_non_empty(&iface->done,
                                                            uct_torus_op_t,
                                                            queue));
    }

    return count;
}

/* Leaves the operation to swallow its reply, and returns its completion. */
static uct_completion_t *uct_torus_op_disown(uct_torus_peer_t *peer,
                                             uct_torus_op_t *op)
{
    if (op->kind == UCT_TORUS_OP_PUT) {
        op->left = 0;
        peer->iface->device->peer_detach(peer);
    }

    op->ep = NULL;
    return op->comp;
}

/* Takes the endpoint's oldest operation that is done. */
static uct_torus_op_t *uct_torus_ops_take_done(uct_torus_ep_t *ep)
{
    ucs_queue_head_t *done = &ep->peer->iface->done;
    ucs_queue_iter_t iter;
    uct_torus_op_t *op;

    ucs_queue_for_each_safe(op, iter, done, queue) {
        if (op->ep == ep) {
            ucs_queue_del_iter(done, iter);
            return op;
        }
    }

    return NULL;
}

void uct_torus_ops_cancel(uct_torus_ep_t *ep, ucs_status_t status)
{
    uct_torus_peer_t *peer   = ep->peer;
    uct_torus_iface_t *iface = peer->iface;
    uct_completion_t *comp;
    uct_torus_op_t *op;

    /* From the start each time, since the queues move during a callback */
    while (ep->op_count > 0) {
        op = uct_torus_ops_take_done(ep);
        if (op != NULL) {
            uct_torus_op_complete(iface, op);
            continue;
        }

        ucs_queue_for_each(op, &peer->ops, queue) {
            if (op->ep == ep) {
                break;
            }
        }

        comp = uct_torus_op_disown(peer, op);
        --ep->op_count;
        if (comp != NULL) {
            uct_torus_iface_unlock(iface);
            uct_invoke_completion(comp, status);
            uct_torus_iface_lock(iface);
        }
    }
}
