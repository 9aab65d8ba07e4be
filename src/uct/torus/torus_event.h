/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef UCT_TORUS_EVENT_H_
#define UCT_TORUS_EVENT_H_

/*
 * How an interface goes on while its application does not poll: the event
 * descriptor to sleep on, the service thread's turn, and async handlers.
 */

#include "torus_iface.h"

/* For an interface whose device is open. From then on the service thread may
 * use it. */
ucs_status_t uct_torus_events_start(uct_torus_iface_t *iface);

void uct_torus_events_stop(uct_torus_iface_t *iface);

void uct_torus_events_cleanup(uct_torus_iface_t *iface);

ucs_status_t uct_torus_iface_event_fd_get(uct_iface_h tl_iface, int *fd_p);

ucs_status_t uct_torus_iface_event_arm(uct_iface_h tl_iface, unsigned events);

#endif
