"""Folders shaped like those of real competitions and courses, with invented rows."""

import pytest

from tests.pipeline.competition.shapes import (
    ASKED,
    EACH_ITEM,
    EACH_USER,
    SPARE,
    TRAINED,
    blocks,
    check,
    grid,
    rows,
    text,
)

YELP = '{{"user_id": "u{u}", "business_id": "b{i}", "review_id": "x{u}y{i}", "type": "review"'
OLD_USERS = [pair for pair in TRAINED if pair[0] <= 30]
NEW_ASKED = [pair for pair in ASKED if pair[0] > 30]

# By host: the files, the first lines of the submission, and the side tables.
HOSTS = {
    "Kaggle, movie": (
        {
            "training_ratings_for_kaggle_comp.csv": rows(
                "user,movie,rating,id", "{u},{i},{r},{u}_{i}"
            ),
            "sample_submission.csv": rows("user,rating,id", "{u},3,{u}_{i}", ASKED),
            "movies.dat": rows("", "{i}::Film {i} (1999)::Drama|War", EACH_ITEM),
            "users.dat": rows("", "{u}::F::25::{r}::0213{r}", EACH_USER),
        },
        "user,rating,id\n{u},1,{u}_{i}\n",
        2,
    ),
    "Kaggle, RecSys 2013": (
        {
            "yelp_training_set/yelp_training_set_review.json": rows(
                "", YELP + ', "votes": {{"funny": {n}}}, "stars": {r}, "date": "{d}"}}'
            ),
            "yelp_training_set/yelp_training_set_user.json": rows(
                "", '{{"user_id": "u{u}", "review_count": {m}, "average_stars": 3}}', EACH_USER[:30]
            ),
            "yelp_training_set/yelp_training_set_business.json": rows(
                "", '{{"business_id": "b{i}", "categories": ["a", "b"], "stars": {r}}}', EACH_ITEM
            ),
            "yelp_test_set/yelp_test_set_review.json": rows("", YELP + "}}", ASKED),
            "yelp_test_set/yelp_test_set_user.json": rows(
                "", '{{"user_id": "u{u}", "review_count": {m}}}', EACH_USER[30:]
            ),
            "sampleSubmission.csv": rows("review_id,stars", "x{u}y{i},0", ASKED),
        },
        "review_id,stars\nx{u}y{i},1\n",
        2,
    ),
    "UCLA CS145, 2018": (
        {
            "train_reviews.csv": rows(
                "business_id,cool,date,review_id,stars,text,useful,user_id",
                'b{i},{m},{d},x{n},{r},"Fine, {n}\nand more",{n},u{u}',
            ),
            "validate_queries.csv": rows(",user_id,business_id,stars", "{n},u{u},b{i},{r}", SPARE),
            "test_queries.csv": rows("user_id,business_id", "u{u},b{i}", ASKED),
            "business.csv": rows("address,business_id,stars", "{i} Road,b{i},{r}", EACH_ITEM),
            "users.csv": rows("average_stars,user_id", "{r}.5,u{u}", EACH_USER),
            "sample_submission.csv": rows("index,stars", "{n},3", ASKED),
        },
        "index,stars\n0,1\n",
        2,
    ),
    "SFU, Yelp": (
        {
            "train_rating.txt": rows(
                "train_id,user_id,business_id,rating,date", "{n},{u},{i},{r},{d}"
            ),
            "test_rating.txt": rows("test_id,user_id,business_id,date", "{n},{u},{i},{d}", ASKED),
            "sample_submission.csv": rows("test_id,rating", "{n},3", ASKED),
        },
        "test_id,rating\n0,1\n",
        0,
    ),
    "Nankai, big data": (
        {
            "train.txt": blocks("{}|{}", "{i}  {r}  ", TRAINED, 0),
            "test.txt": blocks("{}|{}", "{i}", ASKED, 0),
            "itemAttribute.txt": rows("", "{i}|7{r}|None", EACH_ITEM),
            "ResultForm.txt": "\n<user id>|<count>\n<item id>   <score>\n\nexample:\n0|1\n5  90\n",
            "DataFormatExplanation.txt": "train.txt\n<user id>|<count>\n<item id>   <score>\n",
        },
        f"{min(ASKED)[0]}|",
        1,
    ),
    "Santa Clara, one of three test files": (
        {
            "train.txt": text(grid(OLD_USERS, 0, range(1, 31)), "\t"),
            "test5.txt": rows("", "{u} {i} {r}", [pair for pair in TRAINED if pair[0] > 30])
            + rows("", "{u} {i} 0", NEW_ASKED),
        },
        "user,item,rating\n{},{},1\n".format(*NEW_ASKED[0]),
        0,
    ),
    "UT Dallas, Netflix": (
        {
            "TrainingRatings.txt": rows("", "{i},{u},{r}.0"),
            "TestingRatings.txt": rows("", "{i},{u},{r}.0", ASKED),
            "movie_titles.txt": rows("", "{i},199{r},Film {i}", EACH_ITEM[1:]) + "1,NULL,Me, too\n",
            "description.txt": "A subset.\nEach row has a movie, a user and stars.\n",
        },
        "user,item,rating\n{u},{i},1\n",
        1,
    ),
    "Boostcamp, books": (
        {
            "train_ratings.csv": rows("user_id,isbn,rating", "{u},0{i}X,{r}"),
            "test_ratings.csv": rows("user_id,isbn,rating", "{u},0{i}X,0", ASKED),
            "sample_submission.csv": rows("user_id,isbn,rating", "{u},0{i}X,0", ASKED),
            "users.csv": rows("user_id,location,age", '{u},"town{r}, usa",2{r}', EACH_USER),
            "books.csv": rows("isbn,book_title,category", "0{i}X,Book {i},['a{r}']", EACH_ITEM),
            "images/01X.jpg": b"\xff\xd8\xff\0",
        },
        "user_id,isbn,rating\n{u},0{i}X,1\n",
        2,
    ),
    "HetRec, in a course": (
        {
            "movie_training_data/user_ratedmovies_train.dat": rows(
                "ID\tuserID\tmovieID\trating", "{n}\t{u}\t{i}\t{r}"
            ),
            "movie_training_data/movies.dat": rows(
                "id\ttitle\trtAudienceRating", "{i}\tFilm {i}\t{r}.5", EACH_ITEM
            ),
            "movie_training_data/movie_genres.dat": rows("movieID\tgenre", "{i}\tg{r}"),
            "movie_training_data/user_taggedmovies.dat": rows(
                "userID\tmovieID\ttagID", "{u}\t{i}\t{r}", TRAINED[:99] * 2
            ),
            "predictions.dat": rows("testID\tuserID\tmovieID", "{n}\t{u}\t{i}", ASKED),
        },
        "testID,userID,movieID,rating\n0,{u},{i},1\n",
        2,
    ),
    "Nanjing, data mining": (
        {"train.txt": rows("", "{u} {i} {r}"), "test.txt": rows("", "{u} {i}", ASKED)},
        "user,item,rating\n{u},{i},1\n",
        0,
    ),
    "Analytics Vidhya, MLWARE 2": (
        {
            "training.csv": rows("ID,userId,itemId,rating", "{u}_{i},{u},{i},{r}"),
            "test.csv": rows("ID,userId,itemId", "{u}_{i},{u},{i}", ASKED),
        },
        "ID,userId,itemId,rating\n{u}_{i},{u},{i},1\n",
        0,
    ),
    "A course's toBeRated": (
        {"ratings.csv": rows("", "{u},{i},{r}"), "toBeRated.csv": rows("", "{u},{i}", ASKED)},
        "user,item,rating\n{u},{i},1\n",
        0,
    ),
}


@pytest.mark.parametrize("host", HOSTS)
def test_it_runs_as_it_was_issued(only, submitted, host):
    files, start, sides = HOSTS[host]
    competition = only(files)
    trained = TRAINED + SPARE * ("validate_queries.csv" in files)
    check(competition, trained, NEW_ASKED if "test5.txt" in files else ASKED)
    assert len(competition.data.sides) == sides
    assert submitted(competition.form).startswith(start.format(u=ASKED[0][0], i=ASKED[0][1]))
