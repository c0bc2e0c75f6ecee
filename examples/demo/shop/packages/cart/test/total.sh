#!/bin/sh
total=$(sh src/total.sh 250 3)
echo "3 items at 2.50 cost $total"
test "$total" = 7.50
