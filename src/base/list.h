/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_LIST_H_
#define TORUS_LIST_H_

/* UCS lists whose elements know whether they are listed. A zeroed link is
 * not. */

#include <ucs/datastruct/list.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>


static inline bool torus_list_is_linked(const ucs_list_link_t *link)
{
    return link->next != NULL;
}

static inline void torus_list_join(ucs_list_link_t *head, ucs_list_link_t *link)
{
    if (!torus_list_is_linked(link)) {
        ucs_list_add_tail(head, link);
    }
}

static inline void torus_list_leave(ucs_list_link_t *link)
{
    if (torus_list_is_linked(link)) {
        ucs_list_del(link);
        link->next = NULL;
    }
}

/* Moves a whole list to a fresh head, to be walked while the list refills. */
static inline void torus_list_take(ucs_list_link_t *to, ucs_list_link_t *from)
{
    ucs_list_head_init(to);
    ucs_list_splice_tail(to, from);
    ucs_list_head_init(from);
}

static inline void *torus_list_pop_at(ucs_list_link_t *head, size_t offset)
{
    ucs_list_link_t *link = head->next;

    if (link == head) {
        return NULL;
    }

    torus_list_leave(link);
    return (void *)((uintptr_t)link - offset);
}

/* Removes and returns the first element, or NULL. */
#define torus_list_pop(_head, _type, _member) \
    ((_type *)torus_list_pop_at(_head, offsetof(_type, _member)))

#endif
