/* Print the id of each booking that is expected to cancel.
 *
 *     cc kiosk.c -o kiosk -lm && ./kiosk < upcoming.csv
 */

#include <stdio.h>
#include <stdlib.h>

#include "cancellation.h"

/* Cut the next cell off a line. No cell of this table has a comma or quotes. */
static const char *next_cell(char **rest)
{
    char *cell = *rest;
    size_t length = strcspn(cell, ",\r\n");
    *rest += length + (cell[length] == ',');
    cell[length] = '\0';
    return cell;
}

static double number(const char *cell) { return *cell ? atof(cell) : NAN; }

int main(void)
{
    char line[256];
    if (!fgets(line, sizeof line, stdin)) return 1; /* the header */
    while (fgets(line, sizeof line, stdin)) {
        char *rest = line;
        const char *id = next_cell(&rest);
        cancellation_row row = cancellation_empty_row();
        row.channel = next_cell(&rest);
        row.days_ahead = number(next_cell(&rest));
        row.nights = number(next_cell(&rest));
        row.price_per_night = number(next_cell(&rest));
        row.deposit_paid = strcmp(next_cell(&rest), "True") == 0;
        row.earlier_cancellations = number(next_cell(&rest));
        if (strcmp(cancellation_predict(&row), "cancels") == 0) puts(id);
    }
    return 0;
}
