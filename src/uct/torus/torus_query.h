/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef UCT_TORUS_QUERY_H_
#define UCT_TORUS_QUERY_H_

/* What an interface tells its user: capabilities, speed, and whom it reaches.
 */

#include "torus_iface.h"

ucs_status_t uct_torus_iface_query(uct_iface_h tl_iface,
                                   uct_iface_attr_t *attr);

ucs_status_t uct_torus_iface_estimate_perf(uct_iface_h tl_iface,
                                           uct_perf_attr_t *attr);

ucs_status_t uct_torus_iface_get_device_address(uct_iface_h tl_iface,
                                                uct_device_addr_t *addr);

ucs_status_t uct_torus_iface_get_address(uct_iface_h tl_iface,
                                         uct_iface_addr_t *addr);

int uct_torus_iface_is_reachable(uct_iface_h tl_iface,
                                 const uct_device_addr_t *device_addr,
                                 const uct_iface_addr_t *iface_addr);

#if UCT_TORUS_UCX_SINCE(18)
int uct_torus_iface_is_reachable_v2(
        uct_iface_h tl_iface, const uct_iface_is_reachable_params_t *params);

int uct_torus_ep_is_connected(uct_ep_h tl_ep,
                              const uct_ep_is_connected_params_t *params);
#endif

#endif
