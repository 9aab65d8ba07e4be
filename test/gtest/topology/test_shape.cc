/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include <topology/shape.h>

#include <gtest/gtest.h>

TEST(shape, parse_takes_any_case_and_spacing)
{
    char text[TORUS_SHAPE_TEXT_MAX];
    torus_shape_t shape;

    ASSERT_EQ(nullptr, torus_shape_parse(" 4 X 03x2 ", &shape));
    EXPECT_STREQ("4x3x2", torus_shape_format(&shape, text));
    EXPECT_EQ(24u, torus_shape_nodes(&shape));

    ASSERT_EQ(nullptr, torus_shape_parse_wrap("No, TRUE ,0", &shape));
    EXPECT_FALSE(shape.wrap[0]);
    EXPECT_TRUE(shape.wrap[1]);
    EXPECT_FALSE(shape.wrap[2]);
}

TEST(shape, parse_refuses_other_text)
{
    torus_shape_t shape;

    for (const char *text : {"", "x", "4x", "1", "0x4", "-4", "4,4", "2x2x2x2",
                             "32x32x33", "4294967298", "4.5"}) {
        EXPECT_NE(nullptr, torus_shape_parse(text, &shape)) << text;
    }

    ASSERT_EQ(nullptr, torus_shape_parse("128x256", &shape));
    for (const char *text : {"", "no", "no,", "no,no,no", "no no", "n,maybe"}) {
        EXPECT_NE(nullptr, torus_shape_parse_wrap(text, &shape)) << text;
    }
}

TEST(shape, nodes_count_with_x_fastest)
{
    char text[TORUS_SHAPE_TEXT_MAX];
    torus_shape_t shape;
    unsigned node;

    ASSERT_EQ(nullptr, torus_shape_parse("4x3", &shape));
    ASSERT_EQ(nullptr, torus_shape_parse_node(&shape, "1, 2", &node));
    EXPECT_EQ(9u, node);
    EXPECT_STREQ("1,2", torus_shape_format_node(&shape, node, text));

    for (const char *wrong : {"4,0", "0,3", "1", "1,1,0", "-1,0", "a,b"}) {
        EXPECT_NE(nullptr, torus_shape_parse_node(&shape, wrong, &node));
    }
}

TEST(shape, neighbor_wraps_on_rings_only)
{
    torus_shape_t shape;

    ASSERT_EQ(nullptr, torus_shape_parse("4x3", &shape));
    ASSERT_EQ(nullptr, torus_shape_parse_wrap("yes,no", &shape));
    EXPECT_EQ(1, torus_shape_neighbor(&shape, 0, 0));
    EXPECT_EQ(3, torus_shape_neighbor(&shape, 0, 1));
    EXPECT_EQ(4, torus_shape_neighbor(&shape, 0, 2));
    EXPECT_EQ(-1, torus_shape_neighbor(&shape, 0, 3));
    EXPECT_EQ(-1, torus_shape_neighbor(&shape, 8, 2));
    EXPECT_EQ(-1, torus_shape_neighbor(&shape, 0, 4));
}
