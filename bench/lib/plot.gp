# Draws "group" (case, median, least, most, target, floor) into $GROUP.svg.
cases = system("echo $ROWS") + 0
set terminal svg size 900, 150 + 16 * cases font "sans,11" background "white" noenhanced
set output system("echo $GROUP").".svg"
set title system("echo \"$CAPTION\"")
set xlabel "torus against the best peer (right of 1 is better)"
set logscale x 2
set format x "%gx"
set xrange [*<0.5:4<*]
set yrange [cases:-1]
set ytics scale 0
set grid xtics ytics linecolor "#dddddd" linetype 1
set key below
set arrow from first 1, graph 0 to first 1, graph 1 nohead linecolor "black"

plot "group" using 2:0:3:4:ytic(1) with xerrorbars pointtype 0 linecolor "#888888" title "spread", \
     "" using 5:0 with points pointtype 2 linecolor "black" title "target", \
     "" using ($6 > 0 ? $6 : NaN):0 with points pointtype 12 linecolor "#009e73" title "floor", \
     "" using ($2 >= $5 ? $2 : NaN):0 with points pointtype 7 linecolor "#0072b2" title "met", \
     "" using ($2 < $5 ? $2 : NaN):0 with points pointtype 5 linecolor "#d55e00" title "missed"
