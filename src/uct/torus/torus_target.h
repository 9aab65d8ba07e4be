/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef UCT_TORUS_TARGET_H_
#define UCT_TORUS_TARGET_H_

/*
 * The target's side of one-sided operations. It never calls the user, so the
 * service thread can run it while the application computes.
 */

#include "torus_peer.h"

void uct_torus_target_init(uct_torus_iface_t *iface);

void uct_torus_target_cleanup(uct_torus_iface_t *iface);

/* Executes a record from an initiator, and returns whether it made sense. */
int uct_torus_target_execute(uct_torus_peer_t *peer, unsigned kind,
                             void *payload, size_t length);

/* Sends some of the oldest reply, and returns whether it could. */
int uct_torus_target_reply(uct_torus_peer_t *peer);

/* Drops the replies that are not yet sent. */
void uct_torus_target_purge(uct_torus_peer_t *peer);

#endif
