/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef UCT_TORUS_BACKLOG_H_
#define UCT_TORUS_BACKLOG_H_

/*
 * Active messages that could not go straight to their handlers, each copied to
 * a receive descriptor that the handler may keep: those that the service thread
 * took to reach what lay behind them, and all if the user wants them aligned.
 */

#include "torus_peer.h"

/* With this much waiting, senders are held back instead. */
#define UCT_TORUS_BACKLOG_MAX UCS_MBYTE


ucs_status_t uct_torus_backlog_init(uct_torus_iface_t *iface,
                                    const uct_iface_params_t *params);

void uct_torus_backlog_cleanup(uct_torus_iface_t *iface);

void uct_torus_backlog_push(uct_torus_peer_t *peer, torus_tag_t tag,
                            const void *payload);

/* Whether the first message's handler may run without the application. */
int uct_torus_backlog_is_async(uct_torus_iface_t *iface);

/* Calls the handlers in order: a batch of them, or all until one is not async.
 * Returns how many. */
unsigned uct_torus_backlog_deliver(uct_torus_iface_t *iface, int only_async);

static UCS_F_ALWAYS_INLINE int
uct_torus_backlog_is_full(const uct_torus_iface_t *iface)
{
    return (iface->backlog_bytes >= UCT_TORUS_BACKLOG_MAX) && !iface->awaiting;
}

static UCS_F_ALWAYS_INLINE ucs_status_t
uct_torus_invoke_am(uct_torus_iface_t *iface, torus_tag_t tag, void *payload,
                    unsigned flags)
{
    ucs_status_t status;

    uct_torus_iface_unlock(iface);
    uct_iface_trace_am(&iface->super, UCT_AM_TRACE_TYPE_RECV,
                       torus_tag_kind(tag), payload, torus_tag_length(tag),
                       "RX:");
    status = uct_iface_invoke_am(&iface->super, torus_tag_kind(tag), payload,
                                 torus_tag_length(tag), flags);
    uct_torus_iface_lock(iface);
    return status;
}

#endif
