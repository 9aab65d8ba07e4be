/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "torus_iface.h"
#include "torus_rkey.h"

#include <base/shared.h>
#include <ucs/sys/sys.h>

#include <sys/mman.h>
#include <unistd.h>

/* Registering and deregistering take two mutexes and pin nothing. */
#define UCT_TORUS_REG_COST 30e-9


static const char *uct_torus_ability_names[] = {TORUS_ABILITY_NAMES, NULL};

static ucs_config_field_t uct_torus_md_config_table[] = {
        {.name      = "",
         .dfl_value = "",
         .offset    = ucs_offsetof(uct_torus_md_config_t, super),
         .parser    = UCS_CONFIG_TYPE_TABLE(uct_md_config_table)},

        {.name      = "NIC",
         .dfl_value = "auto",
         .doc = "The driver of the fabric device, with any options after a colon:\n"
                " auto - emu if UCX_TORUS_EMULATOR is set, or else udp where\n"
                "        'torusctl up' has joined a torus.\n"
                " NAME - udp, emu, or the library libtorus_nic_NAME.so.\n"
                " PATH - that library; a path has a slash.",
         .offset = ucs_offsetof(uct_torus_md_config_t, node.nic),
         .parser = UCS_CONFIG_TYPE_STRING},

        {.name      = "NIC_IGNORE",
         .dfl_value = "",
         .doc = "Abilities that the driver declares and the transport is not to rely on.",
         .offset = ucs_offsetof(uct_torus_md_config_t, node.ignored),
         .parser = UCS_CONFIG_TYPE_BITMAP(uct_torus_ability_names)},

        {.name      = "EMULATOR",
         .dfl_value = "",
         .doc = "The emulated torus to join, as set by 'torusctl run --emulate'.",
         .offset = ucs_offsetof(uct_torus_md_config_t, node.emulator),
         .parser = UCS_CONFIG_TYPE_STRING},

        {.name      = "NODE",
         .dfl_value = "auto",
         .doc       = "This process's node on an emulated torus:\n"
                      " auto   - the launcher's rank modulo the number of nodes, or the\n"
                      "          next node in turn if there is no launcher.\n"
                      " worker - the next node in turn, for each worker.\n"
                      " x,y,z  - that coordinate.",
         .offset    = ucs_offsetof(uct_torus_md_config_t, node.place),
         .parser    = UCS_CONFIG_TYPE_STRING},

        {NULL}};


static ucs_status_t uct_torus_md_query(uct_md_h md, uct_torus_md_attr_t *attr)
{
    const uint64_t host = UCS_BIT(UCS_MEMORY_TYPE_HOST);

    uct_torus_md_attr_init(attr);
    uct_torus_md_cap(attr)->flags = UCT_MD_FLAG_ALLOC | UCT_MD_FLAG_REG |
                                    UCT_MD_FLAG_NEED_RKEY | UCT_MD_FLAG_FIXED |
                                    UCT_MD_FLAG_INVALIDATE |
                                    UCT_TORUS_MD_OTHER_FLAGS;
    uct_torus_md_cap(attr)->max_alloc        = ULONG_MAX;
    uct_torus_md_cap(attr)->max_reg          = ULONG_MAX;
    uct_torus_md_cap(attr)->reg_mem_types    = host;
    uct_torus_md_cap(attr)->alloc_mem_types  = host;
    uct_torus_md_cap(attr)->access_mem_types = host;
    attr->rkey_packed_size                   = sizeof(uct_torus_packed_rkey_t);
    attr->reg_cost = ucs_linear_func_make(UCT_TORUS_REG_COST, 0);
    return UCS_OK;
}

/* UCP names no kind of put or get for memory that it maps without its RMA
 * feature, and then uses it for rendezvous. */
static unsigned uct_torus_md_rights(uint64_t flags)
{
    return (flags & UCT_MD_MEM_ACCESS_ALL) |
           ((flags & UCT_MD_MEM_ACCESS_RMA) ? 0 : UCT_MD_MEM_ACCESS_RMA);
}

static ucs_status_t uct_torus_md_register(uct_torus_md_t *md, void *address,
                                          size_t length, uint64_t flags,
                                          uct_torus_region_t **region_p)
{
    uct_torus_extent_t extent = {.address = (uintptr_t)address,
                                 .length  = length,
                                 .rights  = uct_torus_md_rights(flags)};

    *region_p = uct_torus_region_create(&md->regions, &extent);
    if (*region_p == NULL) {
        uct_md_log_mem_reg_error(flags,
                                 "torus: no room to register %p, %zu bytes",
                                 address, length);
        return UCS_ERR_NO_MEMORY;
    }

    return UCS_OK;
}

/* On return no peer can reach the memory, and we no longer read it. */
static void uct_torus_md_deregister(uct_torus_md_t *md,
                                    uct_torus_region_t *region)
{
    uct_torus_iface_t *iface;

    if (ucs_unlikely(uct_torus_region_revoke(region))) {
        pthread_mutex_lock(&md->mutex);
        ucs_list_for_each(iface, &md->ifaces, md_link) {
            uct_torus_iface_detach(iface);
        }
        pthread_mutex_unlock(&md->mutex);
    }

    uct_torus_region_destroy(&md->regions, region);
}

static ucs_status_t
uct_torus_md_mem_reg(uct_md_h tl_md, void *address, size_t length,
                     uct_torus_reg_params_t params, uct_mem_h *memh_p)
{
    uint64_t flags = uct_torus_reg_flags(params);

    if ((address == NULL) || (length == 0)) {
        uct_md_log_mem_reg_error(flags, "torus: cannot register %p, %zu bytes",
                                 address, length);
        return UCS_ERR_INVALID_PARAM;
    }

    return uct_torus_md_register(ucs_derived_of(tl_md, uct_torus_md_t), address,
                                 length, flags, (uct_torus_region_t **)memh_p);
}

static ucs_status_t
uct_torus_md_mem_dereg(uct_md_h tl_md, const uct_md_mem_dereg_params_t *params)
{
    uct_torus_region_t *region;
    uct_completion_t *comp;
    int invalidate;

    region = UCT_MD_MEM_DEREG_FIELD_VALUE(params, memh, FIELD_MEMH, NULL);
    comp   = UCT_MD_MEM_DEREG_FIELD_VALUE(params, comp, FIELD_COMPLETION, NULL);
    invalidate = UCT_MD_MEM_DEREG_FIELD_VALUE(params, flags, FIELD_FLAGS, 0) &
                 UCT_MD_MEM_DEREG_FLAG_INVALIDATE;
    if ((region == NULL) || (invalidate && (comp == NULL))) {
        return UCS_ERR_INVALID_PARAM;
    }

    uct_torus_md_deregister(ucs_derived_of(tl_md, uct_torus_md_t), region);
    if (invalidate) {
        uct_invoke_completion(comp, UCS_OK);
    }

    return UCS_OK;
}

/* Shared memory is not refused when it is made, only when it is touched. */
static int uct_torus_md_could_hold(size_t length)
{
    return (length > 0) && (length <= ucs_get_phys_mem_size());
}

static ucs_status_t uct_torus_md_mem_alloc(
        uct_md_h tl_md, size_t *length_p, void **address_p,
        ucs_memory_type_t mem_type,
        UCT_TORUS_SINCE_1_22(ucs_sys_device_t sys_dev, ) unsigned flags,
        const char *alloc_name, uct_mem_h *memh_p)
{
    uint64_t shared_id = ucs_generate_uuid((uintptr_t)tl_md);
    size_t length      = ucs_align_up_pow2(*length_p, ucs_get_page_size());
    void *address      = (flags & UCT_MD_MEM_FLAG_FIXED) ? *address_p : NULL;
    uct_torus_region_t *region;
    char name[64];
    int fd;

    if (mem_type != UCS_MEMORY_TYPE_HOST) {
        return UCS_ERR_UNSUPPORTED;
    }

    uct_torus_rkey_shared_name(shared_id, name, sizeof(name));
    errno = ENOMEM;
    fd    = uct_torus_md_could_hold(length) ? torus_shared_create(name, length)
                                            : -1;
    if (fd < 0) {
        goto err;
    }

    address = torus_shared_map(fd, address, &length);
    if (address == NULL) {
        goto err_close;
    }

    /* A mapping grants every right, so the key may as well */
    if (uct_torus_md_register(ucs_derived_of(tl_md, uct_torus_md_t), address,
                              length, flags | UCT_MD_MEM_ACCESS_ALL,
                              &region) != UCS_OK) {
        goto err_unmap;
    }

    region->fd        = fd;
    region->shared_id = shared_id;
    *length_p         = length;
    *address_p        = address;
    *memh_p           = region;
    return UCS_OK;

err_unmap:
    munmap(address, length);
err_close:
    close(fd);
err:
    /* The caller goes on to its next method of allocation */
    ucs_debug("torus: cannot allocate %zu bytes for %s: %m", length,
              alloc_name);
    return UCS_ERR_NO_MEMORY;
}

static ucs_status_t uct_torus_md_mem_free(uct_md_h tl_md, uct_mem_h memh)
{
    uct_torus_region_t *region = memh;
    uct_torus_extent_t extent  = region->extent;
    int fd                     = region->fd;

    uct_torus_md_deregister(ucs_derived_of(tl_md, uct_torus_md_t), region);
    munmap((void *)extent.address, extent.length);
    close(fd);
    return UCS_OK;
}

static ucs_status_t
uct_torus_md_mkey_pack(uct_md_h tl_md, uct_mem_h memh,
                       UCT_TORUS_SINCE_1_18(void *address, size_t length, )
                               const uct_md_mkey_pack_params_t *params,
                       void *buffer)
{
    uct_torus_rkey_pack(ucs_derived_of(tl_md, uct_torus_md_t), memh, buffer);
    return UCS_OK;
}

static void uct_torus_md_close(uct_md_h tl_md)
{
    uct_torus_md_t *md = ucs_derived_of(tl_md, uct_torus_md_t);

    uct_torus_regions_cleanup(&md->regions);
    pthread_mutex_destroy(&md->mutex);
    uct_torus_node_cleanup(&md->node);
    ucs_free(md);
}

static uct_md_ops_t uct_torus_md_ops = {.close      = uct_torus_md_close,
                                        .query      = uct_torus_md_query,
                                        .mem_alloc  = uct_torus_md_mem_alloc,
                                        .mem_free   = uct_torus_md_mem_free,
                                        .mem_reg    = uct_torus_md_mem_reg,
                                        .mem_dereg  = uct_torus_md_mem_dereg,
                                        .mkey_pack  = uct_torus_md_mkey_pack,
                                        .mem_advise = UCT_TORUS_UNSUPPORTED,
                                        .mem_query  = UCT_TORUS_UNSUPPORTED,
                                        .detect_memory_type =
                                                UCT_TORUS_UNSUPPORTED,
                                        UCT_TORUS_MD_OTHER_OPS};

static ucs_status_t
uct_torus_md_open(uct_component_t *component, const char *md_name,
                  const uct_md_config_t *tl_config, uct_md_h *md_p)
{
    const uct_torus_md_config_t *config = ucs_derived_of(tl_config,
                                                         uct_torus_md_config_t);
    uct_torus_md_t *md = ucs_calloc(1, sizeof(*md), "torus_md");
    ucs_status_t status;

    if (md == NULL) {
        ucs_error("failed to allocate the torus memory domain");
        return UCS_ERR_NO_MEMORY;
    }

    status = uct_torus_node_init(&md->node, &config->node);
    if (status != UCS_OK) {
        ucs_free(md);
        return status;
    }

    md->super.ops       = &uct_torus_md_ops;
    md->super.component = component;
    md->pid             = getpid();
    pthread_mutex_init(&md->mutex, NULL);
    ucs_list_head_init(&md->ifaces);
    uct_torus_regions_init(&md->regions);
    uct_torus_rkey_set_node(&md->node);
    *md_p = &md->super;
    return UCS_OK;
}

static void uct_torus_md_vfs_init(uct_md_h md)
{
}

/* It has rkey_ptr and not the flag that says so: with the flag, UCP would
 * insist on a pointer to any registered buffer. */
uct_component_t uct_torus_component = {
        .name               = UCT_TORUS_NAME,
        .query_md_resources = uct_md_query_single_md_resource,
        .md_open            = uct_torus_md_open,
        .cm_open            = UCT_TORUS_UNSUPPORTED,
        .rkey_unpack        = uct_torus_rkey_unpack,
        .rkey_ptr           = uct_torus_rkey_ptr,
        .rkey_release       = uct_torus_rkey_release,
        .md_config          = {.name   = "Torus memory domain",
                               .prefix = "TORUS_",
                               .table  = uct_torus_md_config_table,
                               .size   = sizeof(uct_torus_md_config_t)},
        .cm_config          = UCS_CONFIG_EMPTY_GLOBAL_LIST_ENTRY,
        .tl_list     = UCT_COMPONENT_TL_LIST_INITIALIZER(&uct_torus_component),
        .md_vfs_init = uct_torus_md_vfs_init,
        UCT_TORUS_SINCE_1_18(.rkey_compare = uct_torus_rkey_compare)};
