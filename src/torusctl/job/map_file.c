/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "map.h"

#include <hwloc.h>
#include <limits.h>
#include <stdlib.h>


/* In hwloc's logical order, which is Open MPI's. */
typedef struct {
    unsigned first;
    unsigned last;
} torusctl_cores_t;


static torusctl_cores_t torusctl_map_covering(hwloc_topology_t topology,
                                              hwloc_const_cpuset_t set,
                                              int depth)
{
    torusctl_cores_t cores = {UINT_MAX, 0};
    hwloc_obj_t core       = NULL;

    while ((core = hwloc_get_next_obj_covering_cpuset_by_depth(topology, set,
                                                               depth, core))) {
        cores.last = core->logical_index;
        if (cores.first == UINT_MAX) {
            cores.first = cores.last;
        }
    }

    return cores;
}

/* Slots that are close together share the closest caches. */
static void torusctl_map_distribute(hwloc_topology_t topology, unsigned slots,
                                    torusctl_cores_t *cores)
{
    int depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
    hwloc_cpuset_t *sets = torusctl_alloc(slots, sizeof(hwloc_cpuset_t));
    hwloc_obj_t root     = hwloc_get_root_obj(topology);
    unsigned slot;

    if (slots > hwloc_get_nbobjs_by_depth(topology, depth)) {
        torusctl_error("warning: %u ranks on a node share its %u cores", slots,
                       hwloc_get_nbobjs_by_depth(topology, depth));
    }

    hwloc_distrib(topology, &root, 1, sets, slots, depth, 0);
    for (slot = 0; slot < slots; ++slot) {
        cores[slot] = torusctl_map_covering(topology, sets[slot], depth);
        hwloc_bitmap_free(sets[slot]);
    }

    free(sets);
}

static int torusctl_map_share_cores(const char *topology_file, unsigned slots,
                                    torusctl_cores_t *cores)
{
    int status = TORUSCTL_EXIT_OK;
    hwloc_topology_t topology;

    if (hwloc_topology_init(&topology) != 0) {
        return torusctl_error("cannot start hwloc: %m");
    }

    if ((topology_file && hwloc_topology_set_xml(topology, topology_file)) ||
        hwloc_topology_load(topology)) {
        status = torusctl_error("cannot read the cores of %s: %m",
                                topology_file ?: "this machine");
    } else {
        torusctl_map_distribute(topology, slots, cores);
    }

    hwloc_topology_destroy(topology);
    return status;
}

static void torusctl_map_write_rank(FILE *stream, const torusctl_view_t *view,
                                    torusctl_map_layout_t layout, unsigned rank,
                                    unsigned node, torusctl_cores_t cores)
{
    if (layout == TORUSCTL_MAP_COORDS) {
        fprintf(stream, "%s\n", torusctl_view_at(view, node).text);
    } else if (layout == TORUSCTL_MAP_HOSTS) {
        fprintf(stream, "%s\n", torusctl_view_host(view, node));
    } else if (cores.first == cores.last) {
        fprintf(stream, "rank %u=%s slot=%u\n", rank,
                torusctl_view_host(view, node), cores.first);
    } else {
        fprintf(stream, "rank %u=%s slot=%u-%u\n", rank,
                torusctl_view_host(view, node), cores.first, cores.last);
    }
}

int torusctl_map_write(const torusctl_view_t *view,
                       const torus_placement_t *placement,
                       const torus_place_t *places,
                       torusctl_map_layout_t layout, const char *topology_file,
                       const char *path)
{
    torusctl_cores_t *cores = torusctl_alloc(placement->per_node,
                                             sizeof(*cores));
    int status              = TORUSCTL_EXIT_FAILED;
    unsigned rank;
    FILE *stream;

    if ((layout == TORUSCTL_MAP_RANKFILE) &&
        torusctl_map_share_cores(topology_file, placement->per_node, cores)) {
        goto out_free_cores;
    }

    stream = torusctl_file_create(path);
    if (stream == NULL) {
        goto out_free_cores;
    }

    for (rank = 0; rank < torus_shape_nodes(&placement->grid); ++rank) {
        torusctl_map_write_rank(stream, view, layout, rank, places[rank].node,
                                cores[places[rank].slot]);
    }

    status = torusctl_file_close(stream, path);
out_free_cores:
    free(cores);
    return status;
}
