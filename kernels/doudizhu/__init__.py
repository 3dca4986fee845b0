"""The rules of Dou Dizhu, on cards packed in an integer: 4 bits per rank's count, 3s lowest."""
