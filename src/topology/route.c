/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * Plane 2d is (d, +1) and plane 2d + 1 is (d, -1). A packet in plane (d, s)
 * first gets to side s of its destination in dimension d, the long way round
 * if it must. There it closes the other dimensions, in cyclic order after d,
 * and d last. So each plane enters the destination by a cable of its own, and
 * the planes' paths share no node on the way.
 *
 * A line has no long way round, and a ring of 2 has one side only. There a
 * plane that cannot reach its own side follows its twin (d, -s). Across a ring
 * of 2, even planes take one cable and odd planes the other.
 */

#include "route.h"

#include <stdlib.h>


/* Where a packet is, seen from its destination. */
typedef struct {
    const torus_shape_t *shape;
    unsigned at[TORUS_MAX_DIMS];
    int offset[TORUS_MAX_DIMS]; /* The short way; its sign is the side */
} torus_route_view_t;


static bool torus_route_is_doubled(const torus_shape_t *shape, unsigned dim)
{
    return shape->wrap[dim] && (shape->side[dim] == 2);
}

static bool torus_route_is_ring(const torus_shape_t *shape, unsigned dim)
{
    return shape->wrap[dim] && (shape->side[dim] > 2);
}

static int torus_route_sign(int offset)
{
    return (offset > 0) - (offset < 0);
}

static void torus_route_view_init(torus_route_view_t *view,
                                  const torus_shape_t *shape, unsigned at,
                                  unsigned dest)
{
    unsigned goal[TORUS_MAX_DIMS];
    int offset, side;
    unsigned dim;

    *view = (torus_route_view_t){.shape = shape};
    torus_shape_coords(shape, at, view->at);
    torus_shape_coords(shape, dest, goal);

    for (dim = 0; dim < shape->ndims; ++dim) {
        side   = (int)shape->side[dim];
        offset = (int)view->at[dim] - (int)goal[dim];
        if (torus_route_is_ring(shape, dim)) {
            /* Half way round counts as + for even destinations and as - for
             * odd ones, which loads both directions alike. */
            offset = (offset + side) % side;
            if (((2 * offset) + (int)(goal[dim] % 2)) > side) {
                offset -= side;
            }
        }

        view->offset[dim] = offset;
    }
}

/* The side of the destination from which a plane arrives. */
static int torus_route_plane_side(const torus_route_view_t *view,
                                  unsigned plane)
{
    unsigned dim = plane / 2;
    int side     = (plane % 2) ? -1 : 1;
    unsigned end = (side > 0) ? (view->shape->side[dim] - 1) : 0;

    if (torus_route_is_ring(view->shape, dim)) {
        return side;
    } else if (view->offset[dim] != 0) {
        return torus_route_sign(view->offset[dim]);
    }

    return (view->at[dim] == end) ? -side : side;
}

static unsigned torus_route_step(const torus_route_view_t *view, unsigned plane,
                                 unsigned dim, int direction)
{
    if (torus_route_is_doubled(view->shape, dim)) {
        return (2 * dim) + ((plane + view->at[dim]) % 2);
    }

    return (2 * dim) + (direction < 0);
}

static unsigned torus_route_next(const torus_route_view_t *view, unsigned plane)
{
    unsigned dim = plane / 2;
    int side     = torus_route_plane_side(view, plane);

    if (view->offset[dim] == 0) {
        return torus_route_step(view, plane, dim, side);
    } else if (torus_route_sign(view->offset[dim]) != side) {
        return torus_route_step(view, plane, dim, -side);
    }

    do {
        dim = (dim + 1) % view->shape->ndims;
    } while (view->offset[dim] == 0);

    return torus_route_step(view, plane, dim, -view->offset[dim]);
}

static unsigned torus_route_hops(const torus_route_view_t *view, unsigned plane)
{
    unsigned own  = plane / 2;
    int offset    = view->offset[own];
    unsigned hops = 0;
    unsigned dim;

    for (dim = 0; dim < view->shape->ndims; ++dim) {
        hops += abs(view->offset[dim]);
    }

    if (offset == 0) {
        return hops + 2;
    } else if (torus_route_sign(offset) !=
               torus_route_plane_side(view, plane)) {
        return hops + view->shape->side[own] - (2 * abs(offset));
    }

    return hops;
}

/* Twins on one side pass the same nodes, so they share a cable unless every
 * cable on the way is doubled. */
static bool torus_route_twins_overlap(const torus_route_view_t *view,
                                      unsigned own)
{
    unsigned dim;

    if (torus_route_plane_side(view, 2 * own) !=
        torus_route_plane_side(view, (2 * own) + 1)) {
        return false;
    }

    for (dim = 0; dim < view->shape->ndims; ++dim) {
        if (((dim == own) || (view->offset[dim] != 0)) &&
            !torus_route_is_doubled(view->shape, dim)) {
            return true;
        }
    }

    return false;
}

/* The order of dimensions does not change a cable's all-to-all load, but the
 * choice of twin does: it picks the way to the far side of an even ring, and
 * the cable across a ring of 2, where pairs of nodes alternate. */
static unsigned torus_route_first_twin(const torus_route_view_t *view,
                                       unsigned own)
{
    unsigned turn = 0;
    unsigned dim;

    if (torus_route_is_ring(view->shape, own)) {
        return view->offset[own] < 0;
    }

    for (dim = 0; dim < view->shape->ndims; ++dim) {
        turn += torus_route_is_ring(view->shape, dim)
                        ? view->at[dim]
                        : (view->offset[dim] != 0);
    }

    return turn % 2;
}

/* Keeps the order of equally long paths. */
static void torus_route_insert(torus_nic_path_t *paths, unsigned count,
                               torus_nic_path_t path)
{
    for (; (count > 0) && (paths[count - 1].hops > path.hops); --count) {
        paths[count] = paths[count - 1];
    }

    paths[count] = path;
}

unsigned torus_route_port(const torus_shape_t *shape, unsigned plane,
                          unsigned at, unsigned dest)
{
    torus_route_view_t view;

    torus_route_view_init(&view, shape, at, dest);
    return torus_route_next(&view, plane);
}

unsigned torus_route_plane(const torus_shape_t *shape, unsigned at,
                           unsigned port)
{
    unsigned dest  = torus_shape_neighbor(shape, at, port);
    unsigned plane = port & ~1u;

    /* Of the two planes of the cable's dimension, one takes it. */
    return plane + (torus_route_port(shape, plane, at, dest) != port);
}

unsigned torus_route_paths(const torus_shape_t *shape, unsigned source,
                           unsigned dest,
                           torus_nic_path_t paths[TORUS_NIC_MAX_PATHS])
{
    unsigned count = 0;
    unsigned dim, twin, plane;
    torus_route_view_t view;

    if (dest >= torus_shape_nodes(shape)) {
        return 0;
    } else if (dest == source) {
        paths[0] = (torus_nic_path_t){.hops = 0};
        return 1;
    }

    torus_route_view_init(&view, shape, source, dest);
    for (dim = 0; dim < shape->ndims; ++dim) {
        for (twin = 0; twin < 2; ++twin) {
            plane = (2 * dim) + (torus_route_first_twin(&view, dim) ^ twin);
            torus_route_insert(
                    paths, count++,
                    (torus_nic_path_t){.hops  = torus_route_hops(&view, plane),
                                       .plane = plane,
                                       .port = torus_route_next(&view, plane)});
            if (torus_route_twins_overlap(&view, dim)) {
                break;
            }
        }
    }

    return count;
}

unsigned torus_route_in_order(const torus_shape_t *shape, unsigned at,
                              unsigned dest)
{
    unsigned dim, side, ahead;

    for (dim = 0; (at % shape->side[dim]) == (dest % shape->side[dim]); ++dim) {
        at /= shape->side[dim];
        dest /= shape->side[dim];
    }

    side  = shape->side[dim];
    ahead = ((dest % side) + side - (at % side)) % side;
    return (2 * dim) + (shape->wrap[dim] ? ((2 * ahead) > side)
                                         : ((dest % side) < (at % side)));
}
