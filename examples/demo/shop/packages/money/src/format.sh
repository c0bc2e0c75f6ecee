#!/bin/sh
# Internal note: amounts are never negative here, because refunds take another path.
printf '%d.%02d\n' $(($1 / 100)) $(($1 % 100))
