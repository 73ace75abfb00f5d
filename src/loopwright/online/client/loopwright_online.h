/* Tune a running program's parameters with `loopwright online serve`. Part of loopwright, under the MIT licence.
 *
 *     int tile = 64;
 *     loopwright_search *search = loopwright_join("solver");
 *     loopwright_integer(search, "tile", &tile, 8, 256, 8);
 *     for (int step = 0; step < steps; step++) {
 *         loopwright_fetch(search);
 *         advance(tile);
 *         loopwright_report_time(search);
 *     }
 *     loopwright_leave(search);
 *
 * No call waits. With no tuner the variables keep their defaults. One thread at a time may use a search.
 */
#ifndef LOOPWRIGHT_ONLINE_H
#define LOOPWRIGHT_ONLINE_H

#ifdef __cplusplus
extern "C" {
#endif

typedef struct loopwright_search loopwright_search;

/* Processes that give the same name share one search. Returns NULL for a bad name or for lack of memory; every
 * function takes NULL, and does nothing. A name is 1 to 63 ASCII characters with no blank. */
loopwright_search *loopwright_join(const char *name);

/* Declare a parameter, before the first fetch. The variable's value is its default, and the variable must live as long
 * as the search. These return 0, or -1 for a bad declaration, whose variable is then left alone. */
int loopwright_integer(loopwright_search *search, const char *name, int *variable, int low, int high, int step);
int loopwright_real(loopwright_search *search, const char *name, double *variable, double low, double high);
/* The variable is an index, from 0, into words such as "rows columns blocks". */
int loopwright_word(loopwright_search *search, const char *name, int *variable, const char *words);
/* The same, with the words numbered from `first`. */
int loopwright_word_from(loopwright_search *search, const char *name, int *variable, const char *words, int first);

/* Set the variables for the next step: to values on trial, or else to the best. Returns whether any has changed. */
int loopwright_fetch(loopwright_search *search);

/* The cost of the step since the last fetch. Lower is better; NaN or infinity says that the values do not work. */
void loopwright_report(loopwright_search *search, double cost);
/* The same, with the time since that fetch as the cost. */
void loopwright_report_time(loopwright_search *search);

/* Set the variables to the best values so far, for work that is not measured. Returns whether any has changed. */
int loopwright_best(loopwright_search *search);

/* Whether the tuner has finished the search, so that the best values are final. */
int loopwright_converged(loopwright_search *search);
/* Whether a tuner is connected and has not finished. */
int loopwright_searching(loopwright_search *search);

/* The variables stay as they are. */
void loopwright_leave(loopwright_search *search);

#ifdef __cplusplus
}
#endif

#endif
