#!/bin/sh
# Prints the price of $2 items at $1 cents each.
sh ../money/dist/format.sh $(($1 + $2))
