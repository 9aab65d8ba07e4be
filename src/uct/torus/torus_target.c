/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "torus_atomic.h"
#include "torus_target.h"

/* As many as the operations that an initiator caches. */
#define UCT_TORUS_CACHED_REPLIES 256

/* Room for a fault beside every request. */
#define UCT_TORUS_MAX_REPLIES (2 * UCT_TORUS_MAX_REQUESTS)


typedef struct {
    ucs_queue_elem_t queue;
    unsigned kind;   /* Of the record to send */
    unsigned length; /* Of value; 0 to send what get names instead */
    uint64_t value;
    uct_torus_access_t get;
} uct_torus_reply_t;


void uct_torus_target_init(uct_torus_iface_t *iface)
{
    torus_pool_init(&iface->replies, sizeof(uct_torus_reply_t),
                    UCT_TORUS_CACHED_REPLIES);
}

void uct_torus_target_cleanup(uct_torus_iface_t *iface)
{
    torus_pool_cleanup(&iface->replies);
}

static void uct_torus_reply_retire(uct_torus_peer_t *peer)
{
    --peer->reply_count;
    torus_pool_put(&peer->iface->replies,
                   ucs_queue_pull_elem_non_empty(&peer->replies,
                                                 uct_torus_reply_t, queue));
}

void uct_torus_target_purge(uct_torus_peer_t *peer)
{
    while (peer->reply_count > 0) {
        uct_torus_reply_retire(peer);
    }
}

static uct_torus_reply_t uct_torus_reply_status(ucs_status_t status)
{
    return (uct_torus_reply_t){.kind   = UCT_TORUS_RECORD_STATUS,
                               .length = sizeof(int32_t),
                               .value  = (uint32_t)(int32_t)status};
}

/* The key is checked for each piece: it may be deregistered meanwhile. */
static int uct_torus_reply_send_memory(uct_torus_peer_t *peer,
                                       uct_torus_reply_t *reply)
{
    uct_torus_access_t *get  = &reply->get;
    uct_torus_iface_t *iface = peer->iface;
    ucs_queue_elem_t link    = reply->queue;
    uct_torus_region_t *region;
    size_t sent;

    region = uct_torus_region_pin(&iface->md->regions, get->key, get->address,
                                  get->length, UCT_MD_MEM_ACCESS_REMOTE_GET);
    if (ucs_unlikely(region == NULL)) {
        *reply       = uct_torus_reply_status(UCS_ERR_INVALID_ADDR);
        reply->queue = link;
        return 1;
    }

    sent = iface->device->write_data(peer, UCT_TORUS_RECORD_REPLY,
                                     (void *)get->address, get->length,
                                     &region->lender);
    get->address += sent;
    get->length -= sent;
    if (get->length == 0) {
        uct_torus_reply_retire(peer);
    }

    return sent > 0;
}

static int uct_torus_reply_send_value(uct_torus_peer_t *peer,
                                      const uct_torus_reply_t *reply)
{
    void *payload = uct_torus_peer_reserve(peer->iface, peer,
                                           sizeof(reply->value));

    if (payload == NULL) {
        return 0;
    }

    /* Little-endian, so a shorter value is at the start */
    memcpy(payload, &reply->value, sizeof(reply->value));
    uct_torus_peer_commit(peer->iface, peer, reply->kind, reply->length);
    return 1;
}

int uct_torus_target_reply(uct_torus_peer_t *peer)
{
    uct_torus_reply_t *reply = ucs_queue_head_elem_non_empty(&peer->replies,
                                                             uct_torus_reply_t,
                                                             queue);

    if (reply->length == 0) {
        return uct_torus_reply_send_memory(peer, reply);
    }

    if (!uct_torus_reply_send_value(peer, reply)) {
        return 0;
    }

    uct_torus_reply_retire(peer);
    return 1;
}

static void uct_torus_target_answer(uct_torus_peer_t *peer,
                                    uct_torus_reply_t answer)
{
    uct_torus_reply_t *reply;

    if (ucs_unlikely(peer->reply_count >= UCT_TORUS_MAX_REPLIES)) {
        uct_torus_peer_abort(peer, "too many unanswered requests");
        return;
    }

    reply = torus_pool_get(&peer->iface->replies);
    if (ucs_unlikely(reply == NULL)) {
        uct_torus_peer_abort(peer, "out of memory for a reply");
        return;
    }

    *reply = answer;
    ucs_queue_push(&peer->replies, &reply->queue);
    if (peer->reply_count++ == 0) {
        uct_torus_target_reply(peer);
    }

    if (peer->reply_count > 0) {
        uct_torus_peer_activate(peer);
    }
}

static void uct_torus_target_fault(uct_torus_peer_t *peer, uint32_t ep_id)
{
    const uct_torus_reply_t *last;

    /* One is enough to fail an endpoint, however much it has sent since */
    if (peer->reply_count > 0) {
        last = ucs_queue_tail_elem_non_empty(&peer->replies, uct_torus_reply_t,
                                             queue);
        if ((last->kind == UCT_TORUS_RECORD_FAULT) && (last->value == ep_id)) {
            return;
        }
    }

    uct_torus_target_answer(peer,
                            (uct_torus_reply_t){.kind = UCT_TORUS_RECORD_FAULT,
                                                .length = sizeof(ep_id),
                                                .value  = ep_id});
}

static void uct_torus_target_write(uct_torus_peer_t *peer, const void *data,
                                   size_t length)
{
    uct_torus_access_t *put = &peer->put;
    uct_torus_region_t *region;

    region = uct_torus_region_pin(&peer->iface->md->regions, put->key,
                                  put->address, length,
                                  UCT_MD_MEM_ACCESS_REMOTE_PUT);
    if (ucs_unlikely(region == NULL)) {
        put->key = 0;
        uct_torus_target_fault(peer, put->ep_id);
        return;
    }

    /* A CPU that polls this data must then see the puts fenced before it */
    atomic_thread_fence(memory_order_release);
    memcpy((void *)put->address, data, length);
    uct_torus_region_unpin(region);
    put->address += length;
}

static void uct_torus_target_atomic(uct_torus_peer_t *peer,
                                    const uct_torus_atomic_t *atomic, int fetch)
{
    uct_torus_reply_t reply = {.kind   = UCT_TORUS_RECORD_REPLY,
                               .length = atomic->size};
    uct_torus_region_t *region;

    region = uct_torus_region_pin(&peer->iface->md->regions, atomic->access.key,
                                  atomic->access.address, atomic->size,
                                  UCT_MD_MEM_ACCESS_REMOTE_ATOMIC);
    if (ucs_likely(region != NULL)) {
        reply.value = uct_torus_atomic_run(atomic,
                                           (void *)atomic->access.address);
        uct_torus_region_unpin(region);
    } else {
        reply = uct_torus_reply_status(UCS_ERR_INVALID_ADDR);
    }

    if (fetch) {
        uct_torus_target_answer(peer, reply);
    } else if (region == NULL) {
        uct_torus_target_fault(peer, atomic->access.ep_id);
    }
}

int uct_torus_target_execute(uct_torus_peer_t *peer, unsigned kind,
                             void *payload, size_t length)
{
    const uct_torus_access_t *access = payload;

    switch (kind) {
    case UCT_TORUS_RECORD_PUT:
        if (length < sizeof(*access)) {
            return 0;
        }
        peer->put = *access;
        uct_torus_target_write(peer, access + 1, length - sizeof(*access));
        return 1;
    case UCT_TORUS_RECORD_PUT_MORE:
        uct_torus_target_write(peer, payload, length);
        return 1;
    case UCT_TORUS_RECORD_ATOMIC:
    case UCT_TORUS_RECORD_FETCH:
        if ((length != sizeof(uct_torus_atomic_t)) ||
            !uct_torus_atomic_is_valid(payload)) {
            return 0;
        }
        uct_torus_target_atomic(peer, payload, kind == UCT_TORUS_RECORD_FETCH);
        return 1;
    case UCT_TORUS_RECORD_GET:
        if ((length != sizeof(*access)) || (access->length == 0)) {
            return 0;
        }
        uct_torus_target_answer(peer, (uct_torus_reply_t){.get = *access});
        return 1;
    case UCT_TORUS_RECORD_SYNC:
        uct_torus_target_answer(peer, uct_torus_reply_status(UCS_OK));
        return 1;
    default:
        return 0;
    }
}
