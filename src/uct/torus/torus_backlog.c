/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "torus_backlog.h"

/* Messages delivered in one call, so that no progress takes long. */
#define UCT_TORUS_BACKLOG_BATCH 64


/* An allocation holds this, padding, a uct_torus_desc_t, the user's headroom
 * and the message. */
typedef struct {
    ucs_queue_elem_t queue;
    torus_tag_t tag;
    void *data;
} uct_torus_message_t;


typedef struct {
    uct_torus_message_t *message;
    uct_recv_desc_t *release; /* Where UCT looks: just before the headroom */
} UCS_S_PACKED uct_torus_desc_t;


static void uct_torus_backlog_release(uct_recv_desc_t *self, void *desc)
{
    ucs_free(((uct_torus_desc_t *)desc - 1)->message);
}

ucs_status_t uct_torus_backlog_init(uct_torus_iface_t *iface,
                                    const uct_iface_params_t *params)
{
    size_t headroom = UCT_IFACE_PARAM_VALUE(params, rx_headroom, RX_HEADROOM,
                                            0);
    ucs_status_t status;

    /* By default the headroom is aligned, for the user keeps a structure there
     */
    status = uct_iface_param_am_alignment(params, iface->seg_size, 0, headroom,
                                          &iface->desc.alignment,
                                          &iface->desc.align_offset);
    if (status != UCS_OK) {
        return status;
    }

    if (!ucs_is_pow2(iface->desc.alignment)) {
        ucs_error("AM alignment %zu is not a power of two",
                  iface->desc.alignment);
        return UCS_ERR_INVALID_PARAM;
    }

    iface->aligned = (params->field_mask &
                      UCT_IFACE_PARAM_FIELD_AM_ALIGNMENT) &&
                     (iface->desc.alignment > 1);
    iface->desc.headroom   = headroom;
    iface->desc.release.cb = uct_torus_backlog_release;
    ucs_queue_head_init(&iface->backlog);
    return UCS_OK;
}

void uct_torus_backlog_cleanup(uct_torus_iface_t *iface)
{
    uct_torus_message_t *message;

    ucs_queue_for_each_extract(message, &iface->backlog, queue, 1) {
        ucs_free(message);
    }
}

static size_t uct_torus_message_size(const uct_torus_iface_t *iface,
                                     torus_tag_t tag)
{
    return sizeof(uct_torus_message_t) + iface->desc.alignment +
           sizeof(uct_torus_desc_t) + iface->desc.headroom +
           torus_tag_length(tag);
}

void uct_torus_backlog_push(uct_torus_peer_t *peer, torus_tag_t tag,
                            const void *payload)
{
    uct_torus_iface_t *iface = peer->iface;
    size_t size              = uct_torus_message_size(iface, tag);
    uct_torus_message_t *message;
    char *headroom;

    message = ucs_malloc(size, "torus_message");
    if (message == NULL) {
        uct_torus_peer_abort(peer, "out of memory for a message");
        return;
    }

    headroom = (char *)(message + 1) + sizeof(uct_torus_desc_t);
    headroom += -((uintptr_t)headroom + iface->desc.align_offset) &
                (iface->desc.alignment - 1);
    ((uct_torus_desc_t *)headroom)[-1] = (uct_torus_desc_t){
            .message = message, .release = &iface->desc.release};

    message->tag  = tag;
    message->data = memcpy(headroom + iface->desc.headroom, payload,
                           torus_tag_length(tag));
    ucs_queue_push(&iface->backlog, &message->queue);
    iface->backlog_bytes += size;
}

int uct_torus_backlog_is_async(uct_torus_iface_t *iface)
{
    const uct_torus_message_t *first;

    if (ucs_queue_is_empty(&iface->backlog)) {
        return 0;
    }

    first = ucs_queue_head_elem_non_empty(&iface->backlog, uct_torus_message_t,
                                          queue);
    return iface->super.am[torus_tag_kind(first->tag)].flags &
           UCT_CB_FLAG_ASYNC;
}

unsigned uct_torus_backlog_deliver(uct_torus_iface_t *iface, int only_async)
{
    uct_torus_message_t *message;
    unsigned count = 0;

    while (only_async ? uct_torus_backlog_is_async(iface)
                      : ((count < UCT_TORUS_BACKLOG_BATCH) &&
                         !ucs_queue_is_empty(&iface->backlog))) {
        message = ucs_queue_pull_elem_non_empty(&iface->backlog,
                                                uct_torus_message_t, queue);
        iface->backlog_bytes -= uct_torus_message_size(iface, message->tag);
        if (uct_torus_invoke_am(iface, message->tag, message->data,
                                UCT_CB_PARAM_FLAG_DESC) != UCS_INPROGRESS) {
            ucs_free(message);
        }

        ++count;
    }

    return count;
}
