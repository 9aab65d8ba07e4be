/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "torus_atomic.h"
#include "torus_query.h"
#include "torus_send.h"

#define UCT_TORUS_IFACE_FLAGS \
    (UCT_IFACE_FLAG_AM_SHORT | UCT_IFACE_FLAG_AM_BCOPY | \
     UCT_IFACE_FLAG_AM_ZCOPY | UCT_IFACE_FLAG_PUT_SHORT | \
     UCT_IFACE_FLAG_PUT_BCOPY | UCT_IFACE_FLAG_PUT_ZCOPY | \
     UCT_IFACE_FLAG_GET_SHORT | UCT_IFACE_FLAG_GET_BCOPY | \
     UCT_IFACE_FLAG_GET_ZCOPY | UCT_IFACE_FLAG_ATOMIC_CPU | \
     UCT_IFACE_FLAG_PENDING | UCT_IFACE_FLAG_CONNECT_TO_IFACE | \
     UCT_IFACE_FLAG_CB_SYNC | UCT_IFACE_FLAG_CB_ASYNC | \
     UCT_IFACE_FLAG_EP_CHECK | UCT_IFACE_FLAG_ERRHANDLE_PEER_FAILURE)

#define UCT_TORUS_OPS_STREAMED \
    (UCS_BIT(UCT_EP_OP_PUT_ZCOPY) | UCS_BIT(UCT_EP_OP_GET_ZCOPY))

#define UCT_TORUS_OPS_ANSWERED \
    (UCT_TORUS_OPS_STREAMED | UCS_BIT(UCT_EP_OP_GET_SHORT) | \
     UCS_BIT(UCT_EP_OP_GET_BCOPY) | UCS_BIT(UCT_EP_OP_ATOMIC_FETCH))

/* UCP takes zcopy to cost no CPU, but ours copies too, and wins only once a
 * transfer is longer than a segment. This is what UCP reckons that copying one
 * segment costs, at both ends. */
#define UCT_TORUS_ZCOPY_OVERHEAD 3.5e-6

/* Before 1.18, UCP uses this only to place its rendezvous. On a 10 Gbit/s cable
 * that is then from about 170 KB, as in later versions. */
#define UCT_TORUS_AM_ZCOPY_OVERHEAD \
    (UCT_TORUS_UCX_SINCE(18) ? UCT_TORUS_ZCOPY_OVERHEAD : 0.65e-6)

#define UCT_TORUS_FILL_LIMITS(_cap, _seg_size, _max_zcopy) \
    do { \
        (_cap).max_short       = (_seg_size); \
        (_cap).max_bcopy       = (_seg_size); \
        (_cap).max_zcopy       = (_max_zcopy); \
        (_cap).opt_zcopy_align = 1; \
        (_cap).align_mtu       = 1; \
        (_cap).max_iov         = UCT_TORUS_MAX_IOV; \
    } while (0)


ucs_status_t uct_torus_iface_query(uct_iface_h tl_iface, uct_iface_attr_t *attr)
{
    uct_torus_iface_t *iface = uct_torus_iface(tl_iface);

    uct_base_iface_query(&iface->super, attr);
    UCT_TORUS_FILL_LIMITS(attr->cap.am, iface->seg_size, iface->seg_size);
    UCT_TORUS_FILL_LIMITS(attr->cap.put, iface->seg_size, SIZE_MAX);
    UCT_TORUS_FILL_LIMITS(attr->cap.get, iface->seg_size, SIZE_MAX);
    attr->cap.am.max_hdr         = UCT_TORUS_MAX_AM_HEADER;
    attr->cap.atomic32.op_flags  = UCT_TORUS_ATOMIC_POST_OPS;
    attr->cap.atomic32.fop_flags = UCT_TORUS_ATOMIC_FETCH_OPS;
    attr->cap.atomic64           = attr->cap.atomic32;

    attr->cap.flags = UCT_TORUS_IFACE_FLAGS;
    if (!iface->is_local) {
        UCT_TORUS_SINCE_1_18(attr->cap.flags |= UCT_IFACE_FLAG_INTER_NODE);
    }

    attr->cap.event_flags = UCT_IFACE_FLAG_EVENT_SEND_COMP |
                            UCT_IFACE_FLAG_EVENT_RECV | UCT_IFACE_FLAG_EVENT_FD;
    attr->device_addr_len     = sizeof(uct_torus_device_addr_t);
    attr->iface_addr_len      = sizeof(uct_torus_iface_addr_t);
    attr->latency             = ucs_linear_func_make(iface->perf.latency, 0);
    attr->overhead            = iface->perf.overhead;
    attr->bandwidth.dedicated = iface->perf.stream_bandwidth;
    return UCS_OK;
}

ucs_status_t uct_torus_iface_estimate_perf(uct_iface_h tl_iface,
                                           uct_perf_attr_t *attr)
{
    const uct_torus_perf_t *perf = &uct_torus_iface(tl_iface)->perf;
    uct_ep_operation_t op = UCT_ATTR_VALUE(PERF, attr, operation, OPERATION,
                                           UCT_EP_OP_LAST);
    uct_ppn_bandwidth_t bandwidth = {.dedicated = perf->copy_bandwidth};
    double latency                = perf->latency;
    double post_overhead          = 0;

    if (UCS_BIT(op) & UCT_TORUS_OPS_ANSWERED) {
        latency *= 2;
    }

    if (UCS_BIT(op) & UCT_TORUS_OPS_STREAMED) {
        bandwidth.dedicated = perf->stream_bandwidth;
        post_overhead       = UCT_TORUS_ZCOPY_OVERHEAD;
    } else if (op == UCT_EP_OP_AM_ZCOPY) {
        post_overhead = UCT_TORUS_AM_ZCOPY_OVERHEAD;
    }

    uct_torus_perf_attr_fill(attr, perf->overhead, post_overhead, latency,
                             bandwidth);
    return UCS_OK;
}

ucs_status_t uct_torus_iface_get_device_address(uct_iface_h tl_iface,
                                                uct_device_addr_t *addr)
{
    *(uct_torus_device_addr_t *)addr = uct_torus_iface(tl_iface)->device_addr;
    return UCS_OK;
}

ucs_status_t uct_torus_iface_get_address(uct_iface_h tl_iface,
                                         uct_iface_addr_t *addr)
{
    *(uct_torus_iface_addr_t *)addr = uct_torus_iface(tl_iface)->addr;
    return UCS_OK;
}

int uct_torus_iface_is_reachable(uct_iface_h tl_iface,
                                 const uct_device_addr_t *tl_device_addr,
                                 const uct_iface_addr_t *iface_addr)
{
    const uct_torus_device_addr_t *device_addr = (const void *)tl_device_addr;
    const uct_torus_iface_t *iface             = uct_torus_iface(tl_iface);

    return (device_addr != NULL) &&
           (device_addr->domain == iface->device_addr.domain) &&
           ((iface_addr == NULL) ||
            iface->device->reaches(iface, (const void *)iface_addr));
}

#if UCT_TORUS_UCX_SINCE(18)
int uct_torus_iface_is_reachable_v2(
        uct_iface_h tl_iface, const uct_iface_is_reachable_params_t *params)
{
    const uct_iface_addr_t *iface_addr;

    if (!uct_iface_is_reachable_params_valid(
                params, UCT_IFACE_IS_REACHABLE_FIELD_DEVICE_ADDR)) {
        return 0;
    }

    iface_addr = UCS_PARAM_VALUE(UCT_IFACE_IS_REACHABLE_FIELD, params,
                                 iface_addr, IFACE_ADDR, NULL);
    if (!uct_torus_iface_is_reachable(tl_iface, params->device_addr,
                                      iface_addr)) {
        uct_iface_fill_info_str_buf(params, "%s",
                                    uct_torus_iface(tl_iface)->is_local
                                            ? "another node or user"
                                            : "not on this torus");
        return 0;
    }

    return uct_iface_scope_is_reachable(tl_iface, params);
}

int uct_torus_ep_is_connected(uct_ep_h tl_ep,
                              const uct_ep_is_connected_params_t *params)
{
    const uct_torus_iface_addr_t *addr = (const void *)params->iface_addr;

    UCT_EP_IS_CONNECTED_CHECK_DEV_IFACE_ADDRS(params);
    return uct_base_ep_is_connected(tl_ep, params) &&
           (addr->token == uct_torus_ep(tl_ep)->peer->token);
}
#endif
