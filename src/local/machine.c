/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "machine.h"
#include "ring.h"

#include <hwloc.h>
#include <pthread.h>

/* Beyond this, a longer ring only evicts the application's data. */
#define TORUS_RING_MAX_SIZE (4 * TORUS_RING_MIN_SIZE)


/* NULL if it could not be loaded, which costs only speed. */
static hwloc_topology_t torus_machine;


static void torus_machine_load(void)
{
    hwloc_topology_t topology;

    if (hwloc_topology_init(&topology) != 0) {
        return;
    }

    /* The x86 backend would move this thread across every core in turn */
    hwloc_topology_set_components(topology,
                                  HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST,
                                  "x86");
    hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_type_filter(topology, HWLOC_OBJ_L2CACHE,
                                   HWLOC_TYPE_FILTER_KEEP_ALL);
    if (hwloc_topology_load(topology) == 0) {
        torus_machine = topology;
    } else {
        hwloc_topology_destroy(topology);
    }
}

static hwloc_topology_t torus_machine_topology(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, torus_machine_load);
    return torus_machine;
}

size_t torus_machine_ring_size(void)
{
    hwloc_topology_t topology = torus_machine_topology();
    size_t size               = TORUS_RING_MIN_SIZE;
    hwloc_obj_t cache;

    cache = topology ? hwloc_get_obj_by_type(topology, HWLOC_OBJ_L2CACHE, 0)
                     : NULL;
    while ((cache != NULL) && ((4 * size) <= cache->attr->cache.size) &&
           (size < TORUS_RING_MAX_SIZE)) {
        size *= 2;
    }

    return size;
}

void torus_machine_place_near(void *address, size_t length)
{
    hwloc_topology_t topology = torus_machine_topology();
    hwloc_cpuset_t cpus;

    if ((topology == NULL) ||
        (hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_NUMANODE) < 2)) {
        return;
    }

    cpus = hwloc_bitmap_alloc();
    if ((cpus != NULL) &&
        (hwloc_get_cpubind(topology, cpus, HWLOC_CPUBIND_PROCESS) == 0)) {
        hwloc_set_area_membind(topology, address, length, cpus,
                               HWLOC_MEMBIND_BIND, 0);
    }

    hwloc_bitmap_free(cpus);
}
