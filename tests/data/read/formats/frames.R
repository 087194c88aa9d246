# Writes frames.RData, whose right values are the ones spelt out here.
library(bit64)
library(Matrix)

long <- expand.grid(day = c(1L, 7L, 30L), gene = c("IL-1β", "TNF"), id = c("a", "b", "c"),
                    stringsAsFactors = FALSE)[3:1]
long$level <- 1:18 + 0.5
by_id <- function(...) rep(c(...), each = 6)

gaps <- transform(long, level = replace(1:18, 2, NA), age = by_id(61L, NA, 47L),
                  smokes = by_id(TRUE, NA, FALSE), region = by_id("NA", NA, "EU"),
                  stage = factor(by_id("2", NA, "1")), ward = by_id("10", "11", NA),
                  reads = as.integer64(by_id(3e9, NA, -1)),
                  seen = as.Date(by_id("2024-01-31", NA, "2023-05-01")),
                  drawn = as.POSIXct(by_id("2024-01-31 09:30", NA, "2023-05-01 10:00"), "UTC"))
big <- transform(long, level = as.integer64(3e9) + replace(0:17, 2, NA))
stamped <- transform(long, id = rep(as.integer64("9007199254740993") + 0:2, each = 6))
hours <- transform(long, day = as.difftime(rep(c(2, 12, 36), 6), units = "hours"))
subset <- long[-c(1, 5), ]
joined <- do.call(rbind, split(long, long$id))

cells <- matrix((1:40 * 7L) %% 41L, 8, dimnames = list(paste0("s", 1:8), paste0("g", 1:5)))
counts <- as.data.frame(cells)
years <- `rownames<-`(counts, 2001:2008)
plots <- data.frame(plot = factor(1:8), cells, row.names = NULL)
wide64 <- `attributes<-`(as.integer64(3e9) + cells, c(attributes(cells), class = "integer64"))
holed <- replace(cells, 1, NA)
links <- Matrix(cells * (cells > 30), sparse = TRUE)
mutual <- Matrix(crossprod(links), sparse = TRUE)

save(gaps, big, stamped, hours, subset, joined, counts, years, plots, wide64, holed, links,
     mutual, file = "frames.RData")
