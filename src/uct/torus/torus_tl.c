/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "torus_tl.h"
#include "torus_version.h"


static const uct_torus_device_t *const uct_torus_devices[] = {
        &uct_torus_local_device, &uct_torus_fabric_device};

static ucs_config_field_t uct_torus_iface_config_table[] = {
        {.name      = "",
         .dfl_value = "ALLOC=md,mmap,heap",
         .offset    = ucs_offsetof(uct_torus_iface_config_t, super),
         .parser    = UCS_CONFIG_TYPE_TABLE(uct_iface_config_table)},

        {.name      = "SEG_SIZE",
         .dfl_value = "16448",
         .doc = "The longest active message, and the longest short or bcopy put or get.",
         .offset = ucs_offsetof(uct_torus_iface_config_t, seg_size),
         .parser = UCS_CONFIG_TYPE_MEMUNITS},

        {.name      = "RING_SIZE",
         .dfl_value = "auto",
         .doc = "The most shared memory for the messages to one busy peer on this\n"
                "node: a power of two. \"auto\" is half of a core's L2 cache.",
         .offset = ucs_offsetof(uct_torus_iface_config_t, ring_size),
         .parser = UCS_CONFIG_TYPE_MEMUNITS},

        {.name      = "TIMEOUT",
         .dfl_value = "60s",
         .doc = "How long a peer's node may be cut off on every path before its\n"
                "endpoints fail. A busy or stopped peer whose node answers never fails.",
         .offset = ucs_offsetof(uct_torus_iface_config_t, timeout),
         .parser = UCS_CONFIG_TYPE_TIME},

        {.name      = "LINGER",
         .dfl_value = "5s",
         .doc = "How long closing an interface waits for a silent peer on the fabric\n"
                "to take the last messages and the goodbye.",
         .offset = ucs_offsetof(uct_torus_iface_config_t, linger),
         .parser = UCS_CONFIG_TYPE_TIME},

        {.name      = "REPORT",
         .dfl_value = "",
         .doc = "A file to which each interface appends one line of counters when it\n"
                "closes, or \"stderr\".",
         .offset = ucs_offsetof(uct_torus_iface_config_t, report),
         .parser = UCS_CONFIG_TYPE_STRING},

        {NULL}};


static ucs_status_t uct_torus_query_devices(uct_md_h tl_md,
                                            uct_tl_device_resource_t **list_p,
                                            unsigned *count_p)
{
    const uct_torus_md_t *md = ucs_derived_of(tl_md, uct_torus_md_t);
    uct_tl_device_resource_t *list, *entry;
    unsigned i;

    list = ucs_calloc(ucs_static_array_size(uct_torus_devices), sizeof(*list),
                      "torus_devices");
    if (list == NULL) {
        ucs_error("failed to allocate the list of torus devices");
        return UCS_ERR_NO_MEMORY;
    }

    entry = list;
    for (i = 0; i < ucs_static_array_size(uct_torus_devices); ++i) {
        if (uct_torus_devices[i]->present(md)) {
            ucs_strncpy_zero(entry->name, uct_torus_devices[i]->name,
                             sizeof(entry->name));
            entry->type       = uct_torus_devices[i]->type;
            entry->sys_device = UCS_SYS_DEVICE_ID_UNKNOWN;
            ++entry;
        }
    }

    *list_p  = list;
    *count_p = entry - list;
    return UCS_OK;
}

const uct_torus_device_t *
uct_torus_device_find(const uct_torus_md_t *md,
                      const uct_iface_params_t *params)
{
    const char *name;
    unsigned i;

    /* ucx_perftest names the device without flagging that field */
    if (!(params->field_mask & UCT_IFACE_PARAM_FIELD_OPEN_MODE) ||
        !(params->open_mode & UCT_IFACE_OPEN_MODE_DEVICE)) {
        ucs_error("a torus interface can be opened only on a device");
        return NULL;
    }

    name = params->mode.device.dev_name;
    for (i = 0; i < ucs_static_array_size(uct_torus_devices); ++i) {
        if ((strcmp(name, uct_torus_devices[i]->name) == 0) &&
            uct_torus_devices[i]->present(md)) {
            return uct_torus_devices[i];
        }
    }

    ucs_error("torus has no device '%s' here: there is 'local', and 'fabric' "
              "where a torus is up or emulated",
              name);
    return NULL;
}

UCT_TL_DEFINE_ENTRY(&uct_torus_component, torus, uct_torus_query_devices,
                    uct_torus_iface_t, "TORUS_", uct_torus_iface_config_table,
                    uct_torus_iface_config_t);

/* There is no destructor: the module is never unloaded. */
UCS_STATIC_INIT
{
    if (uct_torus_ucx_matches()) {
        uct_component_register(&uct_torus_component);
        uct_tl_register(&uct_torus_component, &UCT_TL_NAME(torus));
    }
}
