/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/*
 * The grid is cut into one block for each node, in every way that divides it.
 * Blocks and nodes are then paired along a snake through each, with the axes in
 * every order. Where the two shapes match that is exact, and elsewhere it folds
 * one into the other. Swaps of single ranks then improve the best pairing.
 */

#include "placement.h"
#include "route.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* More finds little; the limit keeps the largest grid to a second or so. */
#define TORUS_PLACEMENT_SWAPS_PER_RANK 400
#define TORUS_PLACEMENT_MAX_SWAPS      400000

#define TORUS_PLACEMENT_ORDERS 6
#define TORUS_PLACEMENT_VACANT UINT_MAX


typedef struct {
    const torus_placement_t *placement;
    unsigned ranks;
    bool *usable;    /* By node */
    unsigned *snake; /* The usable nodes, in the order under trial */
    torus_place_t *trial;
    torus_place_t *best;
    unsigned long best_hops;
    unsigned *tenants; /* The rank in each slot of each node */
} torus_planner_t;


static const unsigned torus_placement_orders[][TORUS_MAX_DIMS] = {
        {0, 1, 2}, {1, 0, 2}, {0, 2, 1}, {2, 0, 1}, {1, 2, 0}, {2, 1, 0}};


static unsigned torus_placement_side(const torus_shape_t *shape, unsigned dim)
{
    return (dim < shape->ndims) ? shape->side[dim] : 1;
}

static unsigned torus_placement_distance(const torus_shape_t *torus, unsigned a,
                                         unsigned b)
{
    unsigned dim, side, gap, hops = 0;

    for (dim = 0; (dim < torus->ndims) && (a != b); ++dim) {
        side = torus->side[dim];
        gap  = abs((int)(a % side) - (int)(b % side));
        hops += torus->wrap[dim] ? MIN(gap, side - gap) : gap;
        a /= side;
        b /= side;
    }

    return hops;
}

/* The rank's neighbour in one direction, or -1. */
static int torus_placement_peer(const torus_placement_t *placement,
                                unsigned rank, unsigned direction)
{
    int peer = torus_shape_neighbor(&placement->grid, rank, direction);

    return (peer == (int)rank) ? -1 : peer;
}

/* Of the messages that one rank sends in every "stride"th direction. */
static unsigned torus_placement_rank_hops(const torus_placement_t *placement,
                                          const torus_place_t *places,
                                          unsigned rank, unsigned stride)
{
    unsigned direction, hops = 0;
    int peer;

    for (direction = 0; direction < TORUS_MAX_PORTS; direction += stride) {
        peer = torus_placement_peer(placement, rank, direction);
        if (peer >= 0) {
            hops += torus_placement_distance(&placement->torus,
                                             places[rank].node,
                                             places[peer].node);
        }
    }

    return hops;
}

/* The cell at a position along a snake that turns back at the end of each row,
 * and runs fastest in the first dimension of the order. */
static void torus_placement_snake(const unsigned *sides, const unsigned *order,
                                  unsigned position, unsigned *coords)
{
    unsigned i, dim, step;

    for (i = 0; i < TORUS_MAX_DIMS; ++i) {
        dim  = order[i];
        step = position % sides[dim];
        position /= sides[dim];
        coords[dim] = (position % 2) ? (sides[dim] - 1 - step) : step;
    }
}

static void torus_planner_keep_if_better(torus_planner_t *planner)
{
    unsigned long hops = 0;
    unsigned rank;

    for (rank = 0; (rank < planner->ranks) && (hops < planner->best_hops);
         ++rank) {
        hops += torus_placement_rank_hops(planner->placement, planner->trial,
                                          rank, 2);
    }

    if (hops < planner->best_hops) {
        planner->best_hops = hops;
        memcpy(planner->best, planner->trial,
               planner->ranks * sizeof(*planner->best));
    }
}

/* Deals the ranks out to the snake's nodes, block after block. */
static void torus_planner_deal(torus_planner_t *planner, const unsigned *block,
                               const unsigned *order)
{
    const torus_placement_t *placement = planner->placement;
    unsigned volume                    = block[0] * block[1] * block[2];
    unsigned blocks[TORUS_MAX_DIMS], corner[TORUS_MAX_DIMS];
    unsigned coords[TORUS_MAX_DIMS], dim, i;
    unsigned filled = 0, slot = 0;

    for (dim = 0; dim < TORUS_MAX_DIMS; ++dim) {
        blocks[dim] = torus_placement_side(&placement->grid, dim) / block[dim];
    }

    for (i = 0; i < planner->ranks; ++i) {
        torus_placement_snake(blocks, order, i / volume, corner);
        torus_placement_snake(block, order, i % volume, coords);
        for (dim = 0; dim < TORUS_MAX_DIMS; ++dim) {
            coords[dim] += corner[dim] * block[dim];
        }

        planner->trial[torus_shape_node(&placement->grid, coords)] =
                (torus_place_t){planner->snake[filled], slot++};
        if (slot == placement->per_node) {
            slot = 0;
            ++filled;
        }
    }

    torus_planner_keep_if_better(planner);
}

/* Lays the snake through a box in the torus's corner. Returns whether that has
 * room for all ranks. */
static bool torus_planner_lay_snake(torus_planner_t *planner,
                                    const unsigned *box, const unsigned *order)
{
    const torus_placement_t *placement = planner->placement;
    unsigned coords[TORUS_MAX_DIMS], i, node, count = 0;

    for (i = 0; i < (box[0] * box[1] * box[2]); ++i) {
        torus_placement_snake(box, order, i, coords);
        node = torus_shape_node(&placement->torus, coords);
        if (planner->usable[node]) {
            planner->snake[count++] = node;
        }
    }

    return (count * placement->per_node) >= planner->ranks;
}

/* On the whole torus, and on a corner of it that has the blocks' own shape. */
static void torus_planner_try_block(torus_planner_t *planner,
                                    const unsigned *block)
{
    const torus_placement_t *placement = planner->placement;
    unsigned whole[TORUS_MAX_DIMS], corner[TORUS_MAX_DIMS], pair, i, dim;
    const unsigned *ours, *theirs;

    for (pair = 0; pair < (TORUS_PLACEMENT_ORDERS * TORUS_PLACEMENT_ORDERS);
         ++pair) {
        ours   = torus_placement_orders[pair % TORUS_PLACEMENT_ORDERS];
        theirs = torus_placement_orders[pair / TORUS_PLACEMENT_ORDERS];
        for (i = 0; i < TORUS_MAX_DIMS; ++i) {
            dim         = ours[i];
            whole[dim]  = torus_placement_side(&placement->torus, dim);
            corner[dim] = MIN(whole[dim], torus_placement_side(&placement->grid,
                                                               theirs[i]) /
                                                  block[theirs[i]]);
        }

        if (torus_planner_lay_snake(planner, whole, ours)) {
            torus_planner_deal(planner, block, theirs);
        }

        if ((memcmp(corner, whole, sizeof(whole)) != 0) &&
            torus_planner_lay_snake(planner, corner, ours)) {
            torus_planner_deal(planner, block, theirs);
        }
    }
}

static void torus_planner_try_blocks(torus_planner_t *planner, unsigned volume)
{
    const torus_shape_t *grid = &planner->placement->grid;
    unsigned x, y, z;

    for (x = 1; x <= volume; ++x) {
        for (y = 1; (x * y) <= volume; ++y) {
            z = volume / (x * y);
            if (((x * y * z) == volume) &&
                !(torus_placement_side(grid, 0) % x) &&
                !(torus_placement_side(grid, 1) % y) &&
                !(torus_placement_side(grid, 2) % z)) {
                torus_planner_try_block(planner, (const unsigned[]){x, y, z});
            }
        }
    }
}

static unsigned *torus_planner_tenant(torus_planner_t *planner,
                                      torus_place_t place)
{
    return &planner->tenants[(place.node * planner->placement->per_node) +
                             place.slot];
}

/* Exchanges the tenants of two places, and returns their hops as they were. */
static unsigned torus_planner_swap(torus_planner_t *planner, torus_place_t a,
                                   torus_place_t b)
{
    const torus_place_t places[] = {a, b};
    unsigned ranks[2], i, hops = 0;

    for (i = 0; i < 2; ++i) {
        ranks[i] = *torus_planner_tenant(planner, places[i]);
        if (ranks[i] != TORUS_PLACEMENT_VACANT) {
            hops += torus_placement_rank_hops(planner->placement,
                                              planner->trial, ranks[i], 1);
        }
    }

    for (i = 0; i < 2; ++i) {
        *torus_planner_tenant(planner, places[!i]) = ranks[i];
        if (ranks[i] != TORUS_PLACEMENT_VACANT) {
            planner->trial[ranks[i]] = places[!i];
        }
    }

    return hops;
}

/* Moves a rank onto or beside the node of one of its peers, unless that costs
 * hops. Moves that cost none lead out of dead ends. */
static void torus_planner_try_move(torus_planner_t *planner, unsigned *seed)
{
    const torus_placement_t *placement = planner->placement;
    unsigned rank                      = rand_r(seed) % planner->ranks;
    int peer                           = torus_placement_peer(placement, rank,
                                                              rand_r(seed) % TORUS_MAX_PORTS);
    torus_place_t from                 = planner->trial[rank], to;
    unsigned before;
    int beside;

    if (peer < 0) {
        return;
    }

    beside  = torus_shape_neighbor(&placement->torus, planner->trial[peer].node,
                                   rand_r(seed) % (TORUS_MAX_PORTS + 1));
    to.node = (beside >= 0) ? (unsigned)beside : planner->trial[peer].node;
    to.slot = rand_r(seed) % placement->per_node;
    if (planner->usable[to.node] && (to.node != from.node)) {
        before = torus_planner_swap(planner, from, to);
        if (torus_planner_swap(planner, from, to) <= before) {
            torus_planner_swap(planner, from, to);
        }
    }
}

static void torus_planner_improve(torus_planner_t *planner, size_t slots)
{
    unsigned swaps = MIN(planner->ranks * TORUS_PLACEMENT_SWAPS_PER_RANK,
                         TORUS_PLACEMENT_MAX_SWAPS);
    unsigned rank, seed = 1; /* The same answer every time */

    memset(planner->tenants, UINT8_MAX, slots * sizeof(*planner->tenants));
    for (rank = 0; rank < planner->ranks; ++rank) {
        planner->trial[rank] = planner->best[rank];
        *torus_planner_tenant(planner, planner->trial[rank]) = rank;
    }

    while (swaps-- > 0) {
        torus_planner_try_move(planner, &seed);
    }

    torus_planner_keep_if_better(planner);
}

void torus_placement_in_order(const torus_placement_t *placement,
                              torus_place_t *places)
{
    unsigned rank;

    for (rank = 0; rank < torus_shape_nodes(&placement->grid); ++rank) {
        places[rank] =
                (torus_place_t){placement->nodes[rank / placement->per_node],
                                rank % placement->per_node};
    }
}

int torus_placement_find(const torus_placement_t *placement,
                         torus_place_t *places)
{
    unsigned nodes = torus_shape_nodes(&placement->torus);
    unsigned i, ranks = torus_shape_nodes(&placement->grid);
    size_t slots            = (size_t)nodes * placement->per_node;
    torus_planner_t planner = {.placement = placement,
                               .ranks     = ranks,
                               .usable    = calloc(nodes, sizeof(bool)),
                               .snake     = calloc(nodes, sizeof(unsigned)),
                               .trial = calloc(ranks, sizeof(torus_place_t)),
                               .best  = places,
                               .best_hops = ULONG_MAX,
                               .tenants   = calloc(slots, sizeof(unsigned))};
    bool granted = planner.usable && planner.snake && planner.trial &&
                   planner.tenants;

    if (granted) {
        for (i = 0; i < placement->node_count; ++i) {
            planner.usable[placement->nodes[i]] = true;
        }

        torus_planner_try_blocks(&planner, placement->per_node);
        torus_planner_try_blocks(&planner, 1);
        torus_placement_in_order(placement, planner.trial);
        torus_planner_keep_if_better(&planner);
        torus_planner_improve(&planner, slots);
    }

    free(planner.tenants);
    free(planner.trial);
    free(planner.snake);
    free(planner.usable);
    return granted ? 0 : -ENOMEM;
}

/* Spreads one message over the shortest paths, and returns their length. */
static unsigned torus_placement_charge(const torus_shape_t *torus,
                                       unsigned source, unsigned dest,
                                       double *loads)
{
    torus_nic_path_t paths[TORUS_NIC_MAX_PATHS];
    unsigned count = torus_route_paths(torus, source, dest, paths);
    unsigned i, at, port;

    while (paths[count - 1].hops > paths[0].hops) {
        --count;
    }

    for (i = 0; i < count; ++i) {
        for (at = source; at != dest;
             at = torus_shape_neighbor(torus, at, port)) {
            port = torus_route_port(torus, paths[i].plane, at, dest);
            loads[(at * TORUS_MAX_PORTS) + port] += 1.0 / count;
        }
    }

    return paths[0].hops;
}

int torus_placement_cost(const torus_placement_t *placement,
                         const torus_place_t *places,
                         torus_placement_cost_t *cost)
{
    unsigned links     = torus_shape_nodes(&placement->torus) * TORUS_MAX_PORTS;
    unsigned ranks     = torus_shape_nodes(&placement->grid);
    double *loads      = calloc(links, sizeof(*loads));
    unsigned long hops = 0, messages = 0;
    unsigned i, rank;
    int peer;

    if (loads == NULL) {
        return -ENOMEM;
    }

    for (i = 0; i < (ranks * TORUS_MAX_PORTS); ++i) {
        rank = i / TORUS_MAX_PORTS;
        peer = torus_placement_peer(placement, rank, i % TORUS_MAX_PORTS);
        if (peer >= 0) {
            hops += torus_placement_charge(&placement->torus, places[rank].node,
                                           places[peer].node, loads);
            ++messages;
        }
    }

    *cost = (torus_placement_cost_t){.mean_hops = (double)hops /
                                                  MAX(messages, 1)};
    for (i = 0; i < links; ++i) {
        if (loads[i] > cost->busiest) {
            cost->busiest = loads[i];
            cost->node    = i / TORUS_MAX_PORTS;
            cost->port    = i % TORUS_MAX_PORTS;
        }
    }

    free(loads);
    return 0;
}
