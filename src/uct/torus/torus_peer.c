/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "torus_ep.h"
#include "torus_op.h"
#include "torus_target.h"


static const struct {
    ucs_status_t status;
    const char *cause;
} uct_torus_peer_ends[TORUS_END_LAST] = {
        [TORUS_END_LEFT]    = {UCS_ERR_CONNECTION_RESET, "the peer has closed"},
        [TORUS_END_DIED]    = {UCS_ERR_CONNECTION_RESET,
                               "the peer process is gone"},
        [TORUS_END_CUT_OFF] = {UCS_ERR_ENDPOINT_TIMEOUT,
                               "the peer's node does not answer on any path"},
        [TORUS_END_REJECTED] = {UCS_ERR_CONNECTION_RESET,
                                "the peer has dropped the connection"},
        [TORUS_END_ABORTED]  = {UCS_ERR_CONNECTION_RESET,
                                "this process had to drop the connection"}};


void uct_torus_peers_init(uct_torus_iface_t *iface)
{
    kh_init_inplace(uct_torus_peers, &iface->peers);
    ucs_list_head_init(&iface->active);
    ucs_list_head_init(&iface->dirty);
    ucs_list_head_init(&iface->ended);
}

/* Drops all that was under way with it. */
static void uct_torus_peer_settle(uct_torus_peer_t *peer, ucs_status_t status)
{
    uct_torus_ops_fail(peer, status);
    uct_torus_target_purge(peer);
    torus_list_leave(&peer->active);
    torus_list_leave(&peer->dirty);
}

static void uct_torus_peer_free(uct_torus_peer_t *peer)
{
    uct_torus_peer_settle(peer, UCS_ERR_CANCELED);
    torus_list_leave(&peer->ended);
    peer->iface->device->peer_cleanup(peer);
    ucs_free(peer);
}

static void uct_torus_peer_forget(uct_torus_peer_t *peer)
{
    khash_t(uct_torus_peers) *peers = &peer->iface->peers;

    kh_del(uct_torus_peers, peers, kh_get(uct_torus_peers, peers, peer->token));
    uct_torus_peer_free(peer);
}

void uct_torus_peers_cleanup(uct_torus_iface_t *iface)
{
    uct_torus_peer_t *peer;

    kh_foreach_value(&iface->peers, peer, { uct_torus_peer_free(peer); });
    kh_destroy_inplace(uct_torus_peers, &iface->peers);
    kh_init_inplace(uct_torus_peers, &iface->peers);
}

void uct_torus_peers_reap(uct_torus_iface_t *iface, uint64_t now)
{
    uct_torus_peer_t *peer, *next;

    ucs_list_for_each_safe(peer, next, &iface->ended, ended) {
        if (now < (peer->end_time + TORUS_CONN_TOMBSTONE)) {
            break;
        }

        /* If it has endpoints, the last of them to go puts it back */
        torus_list_leave(&peer->ended);
        if (ucs_list_is_empty(&peer->eps)) {
            uct_torus_peer_forget(peer);
        }
    }
}

uct_torus_peer_t *uct_torus_peer_find(uct_torus_iface_t *iface, uint64_t token)
{
    khiter_t iter = kh_get(uct_torus_peers, &iface->peers, token);

    return (iter == kh_end(&iface->peers)) ? NULL
                                           : kh_value(&iface->peers, iter);
}

ucs_status_t uct_torus_peer_get(uct_torus_iface_t *iface, uint64_t token,
                                uint64_t place, uct_torus_peer_t **peer_p)
{
    uct_torus_peer_t *peer = uct_torus_peer_find(iface, token);
    ucs_status_t status;
    khiter_t iter;
    int result;

    if (ucs_likely(peer != NULL)) {
        *peer_p = peer;
        return UCS_OK;
    }

    peer = ucs_calloc(1, iface->device->peer_size, "torus_peer");
    if (peer == NULL) {
        return UCS_ERR_NO_MEMORY;
    }

    peer->iface = iface;
    peer->token = token;
    ucs_queue_head_init(&peer->ops);
    ucs_queue_head_init(&peer->replies);
    ucs_list_head_init(&peer->eps);
    status = iface->device->peer_init(peer, place);
    if (status != UCS_OK) {
        goto err_free;
    }

    iter = kh_put(uct_torus_peers, &iface->peers, token, &result);
    if (result == UCS_KH_PUT_FAILED) {
        status = UCS_ERR_NO_MEMORY;
        goto err_cleanup;
    }

    kh_value(&iface->peers, iter) = peer;
    *peer_p                       = peer;
    return UCS_OK;

err_cleanup:
    iface->device->peer_cleanup(peer);
err_free:
    ucs_free(peer);
    return status;
}

void uct_torus_peer_put(uct_torus_peer_t *peer)
{
    if (!ucs_list_is_empty(&peer->eps)) {
        return;
    }

    if (peer->end != TORUS_END_NONE) {
        torus_list_join(&peer->iface->ended, &peer->ended);
    } else if (!peer->iface->progressing &&
               !peer->iface->device->peer_in_use(peer)) {
        uct_torus_peer_forget(peer);
    }
}

void uct_torus_peer_ended(uct_torus_peer_t *peer, torus_end_t end,
                          uint64_t consumed)
{
    /* A peer that leaves with all that we owed it and asked of it has not
     * failed, until somebody tries to use it again */
    int orderly = (end == TORUS_END_LEFT) && (consumed >= peer->user_end) &&
                  uct_torus_ops_only_flush(peer);
    uct_torus_ep_t *ep;

    peer->end      = end;
    peer->end_time = torus_clock_now();
    peer->gate |= UCT_TORUS_PEER_ENDED;
    torus_list_join(&peer->iface->ended, &peer->ended);
    uct_torus_peer_settle(peer, orderly ? UCS_OK : uct_torus_peer_status(peer));

    ucs_list_for_each(ep, &peer->eps, peer_link) {
        if (!orderly || ep->checked) {
            uct_torus_ep_fail_with_peer(ep);
        }
    }
}

ucs_status_t uct_torus_peer_status(const uct_torus_peer_t *peer)
{
    return uct_torus_peer_ends[peer->end].status;
}

const char *uct_torus_peer_cause(const uct_torus_peer_t *peer)
{
    return uct_torus_peer_ends[peer->end].cause;
}

void uct_torus_peer_abort(uct_torus_peer_t *peer, const char *reason)
{
    UCS_STRING_BUFFER_ONSTACK(route, 3 * UCT_TORUS_NODE_NAME_MAX);

    if (peer->gate & UCT_TORUS_PEER_ENDED) {
        return;
    }

    peer->iface->device->peer_describe(peer, &route);
    ucs_error("torus: dropping the connection %s: %s",
              ucs_string_buffer_cstr(&route), reason);
    peer->gate |= UCT_TORUS_PEER_ENDED;
    peer->iface->device->peer_abort(peer);
}
