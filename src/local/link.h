/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_LINK_H_
#define TORUS_LINK_H_

/* What local.c calls in link.c. */

#include "local.h"

/* Returns 0 or an errno, as torus_post_send does. */
int torus_link_post(torus_link_t *link, torus_letter_type_t type, int fd);

/* Takes over a ring that the peer posted. Returns 0 or an errno. */
int torus_link_accept(torus_link_t *link, int fd);

/* Notes that the peer has gone, unless something else is known already. */
void torus_link_doom(torus_link_t *link, torus_end_t end);

/* Delivers what a doomed link has left, and tells the owner. */
void torus_link_end(torus_link_t *link);

/* Once a period: retire a ring that has been quiet, and unmap one that the
 * writer retired. */
void torus_link_age_writer(torus_link_t *link);

void torus_link_age_reader(torus_link_t *link);

#endif
