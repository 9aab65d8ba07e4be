/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "torus_rkey.h"

#include <base/shared.h>

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>


static _Atomic uint64_t uct_torus_rkey_node_id;


void uct_torus_rkey_set_node(const uct_torus_node_t *node)
{
    uct_torus_rkey_node_id = uct_torus_node_id(node);
}

void uct_torus_rkey_shared_name(uint64_t shared_id, char *name, size_t max)
{
    snprintf(name, max, "torus-memory-%016" PRIx64, shared_id);
}

void uct_torus_rkey_pack(const uct_torus_md_t *md, uct_torus_region_t *region,
                         uct_torus_packed_rkey_t *packed)
{
    *packed = (uct_torus_packed_rkey_t){
            .key    = atomic_load_explicit(&region->key, memory_order_relaxed),
            .extent = region->extent,
            .key_address = (uintptr_t)&region->key,
            .pid         = md->pid,
            .fd          = region->fd};
    if (region->fd >= 0) {
        packed->shared_id = region->shared_id;
        packed->node_id   = uct_torus_node_id(&md->node);
    }
}

/* Opens the owner's descriptor, or returns -1: the owner may be in another PID
 * namespace, forbid tracing, or have freed the memory. */
static int uct_torus_rkey_open(const uct_torus_packed_rkey_t *packed)
{
    char path[64], name[64], target[128] = "";
    int handle, fd = -1;

    /* O_PATH opens nothing, and holds on to the file while we check it */
    snprintf(path, sizeof(path), "/proc/%d/fd/%d", packed->pid, packed->fd);
    handle = open(path, O_PATH | O_CLOEXEC);
    if (handle < 0) {
        return -1;
    }

    snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", handle);
    uct_torus_rkey_shared_name(packed->shared_id, name, sizeof(name));
    if ((readlink(path, target, sizeof(target) - 1) > 0) &&
        (strstr(target, name) != NULL)) {
        fd = open(path, O_RDWR | O_CLOEXEC);
    }

    close(handle);
    return fd;
}

/* Without a mapping the owner serves each access, so failure costs only speed.
 */
static void *uct_torus_rkey_map(const uct_torus_packed_rkey_t *packed)
{
    int fd = uct_torus_rkey_open(packed);
    size_t length;
    void *mapped;

    if (fd < 0) {
        ucs_debug("cannot open the memory of process %d", packed->pid);
        return NULL;
    }

    mapped = torus_shared_map(fd, NULL, &length);
    close(fd);
    if ((mapped != NULL) && (length != packed->extent.length)) {
        munmap(mapped, length);
        return NULL;
    }

    return mapped;
}

ucs_status_t uct_torus_rkey_unpack(
        uct_component_t *component, const void *buffer,
        UCT_TORUS_SINCE_1_22(const uct_rkey_unpack_params_t *params, )
                uct_rkey_t *rkey_p,
        void **handle_p)
{
    const uct_torus_packed_rkey_t *packed = buffer;
    uct_torus_rkey_t *rkey = ucs_malloc(sizeof(*rkey), "torus_rkey");

    if (rkey == NULL) {
        ucs_error("failed to allocate a torus remote key");
        return UCS_ERR_NO_MEMORY;
    }

    rkey->key         = packed->key;
    rkey->extent      = packed->extent;
    rkey->mapped      = NULL;
    rkey->key_address = packed->key_address;
    rkey->pid         = packed->pid;
    if ((packed->fd >= 0) && (packed->node_id == uct_torus_rkey_node_id)) {
        rkey->mapped = uct_torus_rkey_map(packed);
    }

    *rkey_p   = (uintptr_t)rkey;
    *handle_p = NULL;
    return UCS_OK;
}

ucs_status_t uct_torus_rkey_ptr(uct_component_t *component, uct_rkey_t tl_rkey,
                                void *handle, uint64_t remote_addr,
                                void **local_addr_p)
{
    const uct_torus_rkey_t *rkey = (const void *)tl_rkey;

    if (rkey->mapped == NULL) {
        return UCS_ERR_UNREACHABLE;
    }

    if (!uct_torus_extent_permits(&rkey->extent, remote_addr, 1,
                                  UCT_MD_MEM_ACCESS_ALL)) {
        return UCS_ERR_INVALID_ADDR;
    }

    *local_addr_p = uct_torus_rkey_address(rkey, remote_addr);
    return UCS_OK;
}

ucs_status_t uct_torus_rkey_release(uct_component_t *component,
                                    uct_rkey_t tl_rkey, void *handle)
{
    uct_torus_rkey_t *rkey = (void *)tl_rkey;

    if (rkey->mapped != NULL) {
        munmap(rkey->mapped, rkey->extent.length);
    }

    ucs_free(rkey);
    return UCS_OK;
}

#if UCT_TORUS_UCX_SINCE(18)
ucs_status_t uct_torus_rkey_compare(uct_component_t *component,
                                    uct_rkey_t rkey1, uct_rkey_t rkey2,
                                    const uct_rkey_compare_params_t *params,
                                    int *result)
{
    if ((params->field_mask != 0) || (result == NULL)) {
        return UCS_ERR_INVALID_PARAM;
    }

    *result = memcmp((const void *)rkey1, (const void *)rkey2,
                     ucs_offsetof(uct_torus_rkey_t, extent) +
                             sizeof(uct_torus_extent_t));
    return UCS_OK;
}
#endif
