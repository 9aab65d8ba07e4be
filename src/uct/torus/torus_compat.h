/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef UCT_TORUS_COMPAT_H_
#define UCT_TORUS_COMPAT_H_

/*
 * UCT's internal interfaces, and every difference between their versions. The
 * rest of the transport is written to one form of each.
 */

#ifdef HAVE_CONFIG_H
#include "config.h"
#endif

#include <uct/base/uct_iface.h>
#include <uct/base/uct_md.h>
#include <uct/api/version.h>
#include <ucs/sys/math.h>
#include <ucs/sys/string.h>

#define UCT_TORUS_UCX_SINCE(_minor) (UCT_API >= UCT_VERSION(1, _minor))

#if UCT_TORUS_UCX_SINCE(22)
#define UCT_TORUS_SINCE_1_22(...) __VA_ARGS__
typedef const uct_ep_invalidate_params_t *uct_torus_invalidate_params_t;
#else
#define UCT_TORUS_SINCE_1_22(...)
typedef unsigned uct_torus_invalidate_params_t;
#endif

#if UCT_TORUS_UCX_SINCE(18)

#include <ucs/sys/ptr_arith.h>

/* Config tables point to it. In an older UCX the module must load without it,
 * to say that it does not belong there. */
#pragma weak ucs_config_doc_nop

#define UCT_TORUS_SINCE_1_18(...) __VA_ARGS__
#define UCT_TORUS_BEFORE_1_18(...)

typedef uct_md_attr_v2_t uct_torus_md_attr_t;
typedef const uct_md_mem_reg_params_t *uct_torus_reg_params_t;

/* Where an attribute of a memory domain is, by its later name */
#define uct_torus_md_cap(_attr) (_attr)

/* We need no local handle, but with UCX_PROTO_ENABLE=n, UCP reads one for every
 * zcopy put and get, and crashes if it has not made it */
#define UCT_TORUS_MD_NEED_MEMH \
    (UCT_TORUS_UCX_SINCE(22) ? 0 : UCT_MD_FLAG_NEED_MEMH)

/* Earlier versions take this RKEY_PTR as later ones take the component's */
#define UCT_TORUS_MD_OTHER_FLAGS \
    (UCT_MD_FLAG_INVALIDATE_RMA | UCT_MD_FLAG_INVALIDATE_AMO | \
     UCT_MD_FLAG_RKEY_PTR | UCT_TORUS_MD_NEED_MEMH)

static inline void uct_torus_md_attr_init(uct_torus_md_attr_t *attr)
{
    uct_md_base_md_query(attr);
    attr->reg_nonblock_mem_types = UCS_BIT(UCS_MEMORY_TYPE_HOST);
    attr->cache_mem_types        = UCS_BIT(UCS_MEMORY_TYPE_HOST);
}

static inline uint64_t uct_torus_reg_flags(uct_torus_reg_params_t params)
{
    return UCT_MD_MEM_REG_FIELD_VALUE(params, flags, FIELD_FLAGS, 0);
}

#else

#define UCT_TORUS_SINCE_1_18(...)
#define UCT_TORUS_BEFORE_1_18(...) __VA_ARGS__

typedef uct_md_attr_t uct_torus_md_attr_t;
typedef unsigned uct_torus_reg_params_t;

#define uct_torus_md_cap(_attr)  (&(_attr)->cap)
#define UCT_TORUS_MD_OTHER_FLAGS 0

static inline void uct_torus_md_attr_init(uct_torus_md_attr_t *attr)
{
    attr->cap.detect_mem_types = 0;
    memset(&attr->local_cpus, 0xff, sizeof(attr->local_cpus));
}

static inline uint64_t uct_torus_reg_flags(uct_torus_reg_params_t params)
{
    return params;
}

#endif

/* Sets the fields that were asked for. */
static inline void
uct_torus_perf_attr_fill(uct_perf_attr_t *attr, double overhead,
                         double post_overhead, double latency,
                         uct_ppn_bandwidth_t bandwidth)
{
#define UCT_TORUS_PERF_SET(_field, _name, _value) \
    if (attr->field_mask & UCT_PERF_ATTR_FIELD_##_name) { \
        attr->_field = (_value); \
    }

    UCT_TORUS_PERF_SET(send_pre_overhead, SEND_PRE_OVERHEAD, overhead)
    UCT_TORUS_PERF_SET(send_post_overhead, SEND_POST_OVERHEAD, post_overhead)
    UCT_TORUS_PERF_SET(recv_overhead, RECV_OVERHEAD, overhead)
    UCT_TORUS_PERF_SET(bandwidth, BANDWIDTH, bandwidth)
    UCT_TORUS_PERF_SET(latency, LATENCY, ucs_linear_func_make(latency, 0))
    UCT_TORUS_PERF_SET(max_inflight_eps, MAX_INFLIGHT_EPS, SIZE_MAX)
#if UCT_TORUS_UCX_SINCE(18)
    UCT_TORUS_PERF_SET(flags, FLAGS, 0)
#endif
#if UCT_TORUS_UCX_SINCE(22)
    UCT_TORUS_PERF_SET(path_bandwidth, PATH_BANDWIDTH, bandwidth)
#endif
#undef UCT_TORUS_PERF_SET
}

/* Fills the slot of an operation that we lack. UCS's own stubs come and go,
 * and a missing one would stop the module from loading to say what is wrong. */
static inline ucs_status_t uct_torus_unsupported(void)
{
    return UCS_ERR_UNSUPPORTED;
}

#define UCT_TORUS_UNSUPPORTED ((void *)uct_torus_unsupported)

/* The slots that only some versions have, and that we lack in all */
#define UCT_TORUS_MD_OTHER_OPS \
    UCT_TORUS_BEFORE_1_18(.is_sockaddr_accessible = (void *)uct_torus_never, ) \
    UCT_TORUS_SINCE_1_18(.mem_attach = UCT_TORUS_UNSUPPORTED, ) \
    UCT_TORUS_SINCE_1_22(.mem_elem_pack = UCT_TORUS_UNSUPPORTED, )

#define UCT_TORUS_IFACE_OTHER_OPS \
    UCT_TORUS_SINCE_1_18(.ep_connect_to_ep_v2 = UCT_TORUS_UNSUPPORTED, ) \
    UCT_TORUS_SINCE_1_22(.iface_query_v2   = uct_torus_iface_query_v2, \
                         .ep_get_device_ep = UCT_TORUS_UNSUPPORTED, \
                         .ep_put_sgl_zcopy = UCT_TORUS_UNSUPPORTED, )

static inline int uct_torus_never(void)
{
    return 0;
}

#if UCT_TORUS_UCX_SINCE(22)
static inline ucs_status_t uct_torus_iface_query_v2(uct_iface_h iface,
                                                    uct_iface_attr_v2_t *attr)
{
    return uct_iface_base_query_v2(iface, attr);
}
#endif

#endif
