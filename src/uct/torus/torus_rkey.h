/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef UCT_TORUS_RKEY_H_
#define UCT_TORUS_RKEY_H_

/*
 * Remote keys. Memory that a memory domain allocated is also mapped by the
 * peers of its node, which then need no help to reach it.
 */

#include "torus_md.h"


typedef struct {
    uint64_t key;
    uct_torus_extent_t extent;
    uint64_t key_address; /* Where its owner keeps the key while it is live */
    int32_t pid;
    int32_t fd; /* -1 unless the memory can be mapped */
    uint64_t shared_id;
    uint64_t node_id;
} UCS_S_PACKED uct_torus_packed_rkey_t;


typedef struct {
    uint64_t key;
    uct_torus_extent_t extent;
    char *mapped; /* Where the extent is in this process, or NULL */
    uint64_t key_address;
    pid_t pid;
} uct_torus_rkey_t;


/* Unpacking is given no memory domain, so they say where the process is. */
void uct_torus_rkey_set_node(const uct_torus_node_t *node);

/* The name by which a peer recognizes an allocation's descriptor. */
void uct_torus_rkey_shared_name(uint64_t shared_id, char *name, size_t max);

void uct_torus_rkey_pack(const uct_torus_md_t *md, uct_torus_region_t *region,
                         uct_torus_packed_rkey_t *packed);

ucs_status_t uct_torus_rkey_unpack(
        uct_component_t *component, const void *buffer,
        UCT_TORUS_SINCE_1_22(const uct_rkey_unpack_params_t *params, )
                uct_rkey_t *rkey_p,
        void **handle_p);

ucs_status_t uct_torus_rkey_ptr(uct_component_t *component, uct_rkey_t rkey,
                                void *handle, uint64_t remote_addr,
                                void **local_addr_p);

ucs_status_t uct_torus_rkey_release(uct_component_t *component, uct_rkey_t rkey,
                                    void *handle);

#if UCT_TORUS_UCX_SINCE(18)
ucs_status_t uct_torus_rkey_compare(uct_component_t *component,
                                    uct_rkey_t rkey1, uct_rkey_t rkey2,
                                    const uct_rkey_compare_params_t *params,
                                    int *result);
#endif

static UCS_F_ALWAYS_INLINE void *
uct_torus_rkey_address(const uct_torus_rkey_t *rkey, uint64_t remote_addr)
{
    /* In integers, since the address may be yet to be checked */
    return (void *)((uintptr_t)rkey->mapped +
                    (remote_addr - rkey->extent.address));
}

#endif
