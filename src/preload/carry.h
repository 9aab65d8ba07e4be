/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_CARRY_H_
#define TORUS_CARRY_H_

/*
 * Open MPI 4's mpirun hands other hosts only the variables whose names start
 * with OMPI_, and its lists of further names clash with the user's -x and
 * --tune. So the settings travel under this prefix: the preload adds it in
 * mpirun, and "torusctl env --agent" takes it off in each rank.
 */
#define TORUS_CARRY_PREFIX "OMPI_TORUS_CARRIED_"

/* What travels, as patterns that both fnmatch and PMIx understand. */
#define TORUS_CARRY_PATTERNS "UCX_TLS", "UCX_ALLOC_PRIO", "UCX_TORUS_*"

#endif
