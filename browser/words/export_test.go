package words

// NameWords lets a test take words out of names.txt.
var NameWords = nameWords
